package protocol

import (
	"net/http"
	"slices"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// storeStale stores "old" with an Age past its lifetime, so that no test has to wait.
func (r *resource) storeStale(t *testing.T, directives string, header ...string) {
	t.Helper()
	r.answer(200, "old", slices.Concat([]string{"Cache-Control", "max-age=60," + directives, "Age", "100"}, header)...)
	r.get(t).Want(t, "stored")
}

// confirm has the backend answer a conditional GET with a 304, and any other with "new".
func (r *resource) confirm(header ...string) {
	r.script(func(w http.ResponseWriter, request *http.Request) {
		if request.Header["If-None-Match"] == nil && request.Header["If-Modified-Since"] == nil {
			rig.Respond(200, "new", header...)(w, request)
		} else {
			rig.Respond(304, nil, header...)(w, request)
		}
	})
}

func TestRevalidation(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Site{Directive: `
		route /fixed/* {
			ttl 1ms
			stale_if_error 1h
		}
		route /stripped/* {
			strip Surrogate-Key
		}
		route /*`})

	s.run(t, "a 304 renews the entry and updates its header", "", func(t *testing.T, r *resource) {
		r.storeStale(t, "", "ETag", `"1"`, "Last-Modified", longAgo, "X-Kept", "a", "X-Changed", "a")
		r.confirm("Cache-Control", freshFor, "X-Changed", "b", "X-Added", "b")
		for _, result := range []string{"fwd=stale", "hit"} {
			r.get(t, "If-None-Match", `"the client's"`).Want(t, result).WantStatus(t, 200).WantBody(t, "old").
				WantHeader(t, "ETag", `"1"`).
				WantHeader(t, "X-Kept", "a").
				WantHeader(t, "X-Changed", "b").
				WantHeader(t, "X-Added", "b")
		}
		r.wantAsked(t, "If-None-Match", `"1"`, "If-Modified-Since", longAgo)
	})
	s.run(t, "a tag of our own making stays with us", "", func(t *testing.T, r *resource) {
		r.storeStale(t, "", "Last-Modified", longAgo)
		r.confirm()
		r.get(t).WantBody(t, "old")
		r.wantAsked(t, "If-None-Match", "", "If-Modified-Since", longAgo)
	})
	s.run(t, "no-cache asks each time", "", func(t *testing.T, r *resource) {
		r.storeStale(t, "no-cache", "ETag", `"1"`)
		r.confirm()
		r.get(t).Want(t, "fwd=stale").WantBody(t, "old")
		r.get(t, "If-None-Match", `"1"`).Want(t, "fwd=stale").WantStatus(t, 304)
		r.wantFetches(t, 3)
	})
	s.run(t, "no-cache waits for no other request", "", func(t *testing.T, r *resource) {
		r.storeStale(t, "no-cache", "ETag", `"1"`)
		r.confirm()
		slow := r.hold()
		first := r.client.Begin("GET", r.path, nil)
		slow.AwaitReached(t)
		r.get(t).WantBody(t, "old")
		slow.Release()
		first.Reply(t).WantBody(t, "old")
	})
	s.run(t, "a 304 for another tag confirms nothing", "", func(t *testing.T, r *resource) {
		r.storeStale(t, "", "ETag", `"1"`)
		r.confirm("ETag", `"2"`)
		r.get(t).Want(t, "stored").WantBody(t, "new").WantHeader(t, "ETag", `"2"`)
	})
	s.run(t, "a cookie on a 304 reaches one client", "", func(t *testing.T, r *resource) {
		r.storeStale(t, "", "ETag", `"1"`)
		r.confirm("Cache-Control", freshFor, "Set-Cookie", "a=1")
		r.get(t).Want(t, "detail=set-cookie").WantStatus(t, 200).WantBody(t, "old").WantHeader(t, "Set-Cookie", "a=1")
		r.confirm()
		r.get(t).Want(t, "!hit").WantHeader(t, "Set-Cookie", "")
	})
	s.run(t, "an entry is not revalidated after a failed write", "", func(t *testing.T, r *resource) {
		r.storeStale(t, "", "Last-Modified", longAgo)
		r.confirm()
		r.write(t, 500)
		r.get(t).WantBody(t, "new")
	})
	s.run(t, "a route's own TTL revalidates too", "/fixed", func(t *testing.T, r *resource) {
		r.storeStale(t, "", "ETag", `"1"`)
		r.confirm()
		r.client.GetUntil(t, "fwd=stale", r.path).Want(t, "stored").WantBody(t, "old")
	})
	for _, prefix := range []string{"", "/stripped"} {
		s.run(t, "groups outlast a renewal"+prefix, prefix, func(t *testing.T, r *resource) {
			r.storeStale(t, "", "ETag", `"1"`, "Surrogate-Key", "g")
			r.script(func(w http.ResponseWriter, request *http.Request) {
				if request.Header["If-None-Match"] == nil {
					rig.Respond(200, "old", "Cache-Control", freshFor, "Surrogate-Key", "g")(w, request)
				} else {
					rig.Respond(304, nil, "Cache-Control", freshFor)(w, request)
				}
			})
			r.client.Warm(t, r.path)
			s.resource("").write(t, 204, "Cache-Group-Invalidation", `"g"`)
			r.get(t).Want(t, "fwd=uri-miss")
		})
	}
}
