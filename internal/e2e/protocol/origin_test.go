package protocol

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestWhatTheBareDirectiveStores(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Site{})
	tomorrow := time.Now().Add(24 * time.Hour).UTC().Format(http.TimeFormat)
	for name, c := range map[string]struct {
		status  int
		header  []string
		refusal string
	}{
		"max-age":            {200, []string{"Cache-Control", freshFor}, ""},
		"s-maxage":           {200, []string{"Cache-Control", "max-age=0, s-maxage=3600"}, ""},
		"Expires":            {200, []string{"Expires", tomorrow}, ""},
		"heuristic":          {200, []string{"Last-Modified", longAgo}, ""},
		"404":                {404, []string{"Cache-Control", freshFor}, ""},
		"redirect":           {301, []string{"Cache-Control", freshFor, "Location", "/there"}, ""},
		"no header":          {200, nil, "no-freshness"},
		"already too old":    {200, []string{"Cache-Control", freshFor, "Age", "7200"}, "no-freshness"},
		"private":            {200, []string{"Cache-Control", "private, " + freshFor}, "private"},
		"Vary star":          {200, []string{"Cache-Control", freshFor, "Vary", "*"}, "vary"},
		"500 with no leave":  {500, []string{"Last-Modified", longAgo}, "status"},
		"one client's limit": {429, []string{"Cache-Control", freshFor}, "status"},

		"targeted yes": {200, []string{"Cache-Control", "no-store", "CDN-Cache-Control", freshFor}, ""},
		"targeted no":  {200, []string{"Cache-Control", freshFor, "CDN-Cache-Control", "no-store"}, "no-store"},
		"cookie":       {200, []string{"Cache-Control", "public, " + freshFor, "Set-Cookie", "a=1"}, "set-cookie"},
	} {
		s.run(t, name, "", func(t *testing.T, r *resource) {
			r.answer(c.status, "body", c.header...)
			first := r.get(t)
			second := r.get(t)
			first.WantStatus(t, c.status).WantBody(t, "body")
			second.WantStatus(t, c.status).WantBody(t, "body")
			if c.refusal == "" {
				first.Want(t, "fwd=uri-miss", "stored")
				second.Want(t, "hit")
			} else {
				second.Want(t, "fwd=uri-miss", "!stored", "detail="+c.refusal)
			}
		})
	}
}

func TestTheBareDirective(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Site{Before: "header X-Outer {header.X-Mark}"})

	s.run(t, "a hit keeps its Date and counts the backend's Age", "", func(t *testing.T, r *resource) {
		r.answer(200, "a", "Cache-Control", freshFor, "Age", "1000")
		date := r.get(t).Header.Get("Date")
		hit := r.get(t).Want(t, "hit").WantHeader(t, "Date", date)
		age, _ := strconv.Atoi(hit.Header.Get("Age"))
		ttl, _ := strconv.Atoi(hit.CacheStatus()["ttl"])
		if age < 1000 || age+ttl < 3599 || age+ttl > 3600 {
			t.Errorf("Age is %d and ttl %d: want at least 1000, and 3600 together", age, ttl)
		}
	})
	s.run(t, "a hit repeats only the response's own fields", "", func(t *testing.T, r *resource) {
		r.answer(200, "a", "Cache-Control", freshFor,
			"Link", "<a>", "Link", "<b>",
			"X-Request-Id", "7",
			"Connection", "X-Hop", "X-Hop", "1")
		r.get(t, "X-Mark", "first").WantHeader(t, "X-Request-Id", "7")
		r.get(t, "X-Mark", "second").Want(t, "hit").WantHeader(t, "X-Outer", "second").
			WantHeader(t, "Link", "<a>, <b>").WantHeader(t, "X-Request-Id", "").WantHeader(t, "X-Hop", "")
	})
	s.run(t, "credentials use only what is public", "", func(t *testing.T, r *resource) {
		r.answer(200, "anonymous", "Cache-Control", freshFor)
		r.get(t).Want(t, "stored")
		r.answer(200, "ada", "Cache-Control", freshFor+", must-revalidate")
		r.get(t, "Cookie", "user=ada").Want(t, "detail=credentials").WantBody(t, "ada")
		r.get(t).Want(t, "hit").WantBody(t, "anonymous")
		r.answer(200, "all", "Cache-Control", "public, "+freshFor)
		r.get(t, "Authorization", "ada").Want(t, "stored")
		r.client.Warm(t, r.path, "Authorization", "bob").WantBody(t, "all")
	})
	s.run(t, "the client's Cache-Control counts", "", func(t *testing.T, r *resource) {
		r.answer(200, "a", "Cache-Control", freshFor, "Age", "100")
		r.get(t, "Cache-Control", "only-if-cached").WantStatus(t, 504).Want(t, "detail=only-if-cached")
		r.get(t, "Cache-Control", "no-store").Want(t, "fwd=bypass", "detail=no-store")
		r.get(t).Want(t, "stored")
		for _, satisfied := range []string{"only-if-cached", "max-age=1000", "min-fresh=1000"} {
			r.get(t, "Cache-Control", satisfied).Want(t, "hit")
		}
		for _, unsatisfied := range []string{"no-cache", "max-age=0", "max-age=50", "min-fresh=3550"} {
			r.get(t, "Cache-Control", unsatisfied).Want(t, "fwd=stale", "stored")
		}
	})
	s.run(t, "Vary selects, and one write purges all", "", func(t *testing.T, r *resource) {
		r.script(func(w http.ResponseWriter, request *http.Request) {
			rig.Respond(200, request.Header.Get("X-Size"),
				"Cache-Control", freshFor, "Vary", "x-size, Accept-Encoding")(w, request)
		})
		for _, result := range []string{"stored", "hit"} {
			r.get(t, "X-Size", "a", "Accept-Encoding", result).Want(t, result).WantBody(t, "a")
			r.get(t, "X-Size", "b").Want(t, result).WantBody(t, "b")
			r.get(t).Want(t, result).WantBody(t, "")
		}
		r.write(t, 204)
		r.get(t, "X-Size", "a").Want(t, "stored")
		r.get(t, "X-Size", "b").Want(t, "stored")
	})
	s.run(t, "a waiter does not get another's variant", "", func(t *testing.T, r *resource) {
		r.script(func(w http.ResponseWriter, request *http.Request) {
			rig.Respond(200, request.Header.Get("X-Size"), "Cache-Control", freshFor, "Vary", "X-Size")(w, request)
		})
		slow := r.hold()
		leader := r.client.Begin("GET", r.path, nil, "X-Size", "a")
		slow.AwaitReached(t)
		waiter := r.client.Begin("GET", r.path, nil, "X-Size", "b")
		r.client.Get(t, "/ready")
		slow.Release()
		leader.Reply(t).WantBody(t, "a")
		waiter.Reply(t).WantBody(t, "b")
	})
}

func TestWritesInvalidate(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Site{})
	for name, c := range map[string]struct {
		status      int
		field, base string
		want        string
	}{
		"Location":          {201, "Location", "", "stored"},
		"Content-Location":  {200, "Content-Location", "", "stored"},
		"absolute Location": {303, "Location", "http://" + rig.Host, "stored"},
		"another host":      {201, "Location", "http://other.test", "hit"},
		"a refused write":   {422, "Location", "", "hit"},
		"a conflict":        {409, "Location", "", "hit"},
	} {
		s.run(t, name, "", func(t *testing.T, r *resource) {
			named := s.resource("")
			for _, each := range []*resource{r, named} {
				each.answer(200, "a", "Cache-Control", freshFor)
				each.client.WarmMemory(t, each.path)
			}
			r.write(t, c.status, c.field, c.base+named.path)
			named.get(t).Want(t, c.want)
			rig.WantEqual(t, "the written URL is still a hit", r.get(t).Has("hit"), c.status == 422)
		})
	}
}

func TestARouteWithItsOwnTTL(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Site{Directive: "ttl 1h"})
	s.run(t, "neither side shortens it", "", func(t *testing.T, r *resource) {
		r.answer(200, "a", "Cache-Control", "no-cache, max-age=0", "Age", "7200", "Expires", longAgo)
		r.get(t).Want(t, "stored").WantHeader(t, "Age", "0")
		for _, wish := range []string{"no-cache", "max-age=0", "no-store"} {
			r.get(t, "Cache-Control", wish, "Pragma", "no-cache").Want(t, "hit")
		}
	})
	s.run(t, "public does not let credentials in", "", func(t *testing.T, r *resource) {
		r.answer(200, "a", "Cache-Control", "public, "+freshFor)
		r.get(t).Want(t, "stored")
		r.get(t, "Authorization", "ada").Want(t, "fwd=bypass", "detail=credentials")
	})
}
