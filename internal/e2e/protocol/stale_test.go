package protocol

import (
	"strconv"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	whileRevalidating = "stale-while-revalidate=3600"
	ifError           = "stale-if-error=3600"
)

func (r *resource) awaitBody(t *testing.T, body string) {
	t.Helper()
	rig.Eventually(t, r.path+" answers "+body, func() bool { return r.get(t).Body == body })
}

func TestStaleWhileRevalidate(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Site{Directive: `
		route /fixed/* {
			ttl 1ms
			stale_while_revalidate 1h
		}
		route /*`})
	other := rig.StartReady(t, s.site)

	s.run(t, "the fleet refreshes once", "", func(t *testing.T, r *resource) {
		r.storeStale(t, whileRevalidating)
		r.answer(200, "new", "Cache-Control", freshFor)
		refresh := r.hold()
		for range 3 {
			for _, stale := range []*rig.Reply{r.get(t), other.Get(t, r.path)} {
				stale.Want(t, "hit").WantBody(t, "old")
				rig.WantEqual(t, "ttl is negative", strings.HasPrefix(stale.CacheStatus()["ttl"], "-"), true)
			}
			refresh.AwaitReached(t)
		}
		refresh.Release()
		r.awaitBody(t, "new")
		other.Get(t, r.path).Want(t, "hit").WantBody(t, "new")
		r.wantFetches(t, 2)
	})
	s.run(t, "a HEAD or a Range refreshes the whole", "", func(t *testing.T, r *resource) {
		r.storeStale(t, whileRevalidating)
		r.answer(200, "new", "Cache-Control", freshFor)
		r.head(t, "Range", "bytes=0-0").Want(t, "hit")
		r.awaitBody(t, "new")
		r.wantAsked(t, "Range", "")
		r.wantFetches(t, 2)
	})
	for _, status := range []int{204, 500} {
		s.run(t, "not after a write's "+strconv.Itoa(status), "", func(t *testing.T, r *resource) {
			r.storeStale(t, whileRevalidating)
			refresh := r.hold()
			r.get(t).Want(t, "hit")
			refresh.AwaitReached(t)
			r.write(t, status)
			r.answer(200, "new", "Cache-Control", freshFor)
			other.Get(t, r.path).Want(t, "!hit").WantBody(t, "new")
			refresh.Release()
			r.get(t).WantBody(t, "new")
		})
	}
	s.run(t, "not once the resource is gone", "", func(t *testing.T, r *resource) {
		r.storeStale(t, whileRevalidating)
		r.answer(404, "gone")
		r.awaitBody(t, "gone")
		other.Get(t, r.path).Want(t, "fwd=uri-miss").WantStatus(t, 404)
		r.answer(200, "back", "Cache-Control", freshFor)
		r.get(t).Want(t, "stored")
		r.client.WarmMemory(t, r.path).WantBody(t, "back")
	})
	s.run(t, "a failed refresh leaves the entry", "", func(t *testing.T, r *resource) {
		r.storeStale(t, whileRevalidating)
		r.answer(503, "down")
		rig.Eventually(t, "a second refresh", func() bool {
			r.get(t).WantBody(t, "old")
			return r.backend.Calls("GET "+r.path) >= 3
		})
	})
	s.run(t, "not past its window", "", func(t *testing.T, r *resource) {
		r.storeStale(t, "stale-while-revalidate=10", "ETag", `"1"`)
		r.answer(200, "new")
		r.get(t).Want(t, "fwd=stale").WantBody(t, "new")
	})
	s.run(t, "by the route's own line", "/fixed", func(t *testing.T, r *resource) {
		r.storeStale(t, "must-revalidate")
		r.answer(200, "new")
		rig.Eventually(t, "the refresh", func() bool { return r.get(t).Want(t, "hit").Body == "new" })
	})
}

// Caddy remembers in a request which handle blocks it has entered, so a second call can go astray.
func TestSecondCallsStayInTheirHandleBlock(t *testing.T) {
	t.Parallel()
	backend := rig.StartBackend(t)
	s := startWith(t, rig.Site{Before: `
		handle {
			vars tenant acme
			route {
				redis_cache {
					max_body 1KB
				}
				handle /* {
					reverse_proxy ` + backend.Addr + ` {
						header_up X-Tenant {vars.tenant}
					}
				}
				handle {
					respond "the inner sibling"
				}
			}
		}
		handle {
			respond "the outer sibling"
		}`}, backend)

	s.run(t, "a refresh", "", func(t *testing.T, r *resource) {
		r.storeStale(t, whileRevalidating)
		r.answer(200, "new", "Cache-Control", freshFor)
		r.awaitBody(t, "new")
		r.wantAsked(t, "X-Tenant", "acme")
	})
	s.run(t, "a fetch after a wrong 304", "", func(t *testing.T, r *resource) {
		r.storeStale(t, "", "ETag", `"1"`)
		r.confirm("ETag", `"2"`)
		r.get(t).WantBody(t, "new")
		r.wantAsked(t, "X-Tenant", "acme")
	})
	s.run(t, "a range of a body that is too large", "", func(t *testing.T, r *resource) {
		r.backend.Handle(r.path, serveContent(strings.Repeat("0123456789", 1000)))
		r.get(t, "Range", "bytes=2-4").Want(t, "detail=too-large").WantStatus(t, 206).WantBody(t, "234")
		r.head(t).WantStatus(t, 200).WantHeader(t, "Content-Length", "10000")
	})
}

func TestStaleIfError(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Site{})
	for directives, status := range map[string]int{
		ifError:                       200,
		ifError + ", must-revalidate": 503,
		"stale-if-error=10":           503,
		"public":                      503,
	} {
		s.run(t, directives, "", func(t *testing.T, r *resource) {
			r.storeStale(t, directives, "ETag", `"1"`)
			r.answer(503, "down")
			reply := r.get(t).WantStatus(t, status)
			if status == 200 {
				reply.Want(t, "fwd=stale", "fwd-status=503", "detail=served-stale").WantBody(t, "old")
			}
		})
	}
	for between, status := range map[int]int{404: 503, 429: 200} {
		s.run(t, "after a "+strconv.Itoa(between), "", func(t *testing.T, r *resource) {
			r.storeStale(t, ifError)
			r.answer(between, "no")
			r.get(t).WantStatus(t, between)
			r.answer(503, "down")
			r.get(t).WantStatus(t, status)
		})
	}
}
