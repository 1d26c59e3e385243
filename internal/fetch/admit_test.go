package fetch

import (
	"net/http"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
)

// hiding is reverse_proxy with a handle_response that drops the backend's header.
func hiding(answer http.HandlerFunc, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		replacer := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
		replacer.Set("http.reverse_proxy.upstream.latency", time.Millisecond)
		for i := 0; i < len(header); i += 2 {
			replacer.Set("http.reverse_proxy.header."+header[i], header[i+1])
		}
		answer(w, r)
	}
}

func TestAHiddenHeaderForbids(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"Cache-Control", "private", "detail=private"},
		{"Cache-Control", "no-store", "detail=no-store"},
		{"Cdn-Cache-Control", "no-store", "detail=no-store"},
		{"Cache-Control", "no-cache", "detail=no-freshness"},
		{"Set-Cookie", "a=1", "detail=set-cookie"},
		{"Vary", "*", "detail=vary"},
		{"Cache-Groups", "(", "detail=groups"},
		{"Vary", "X-Any", stored},
	} {
		play(t, func(s *site) {
			s.Rules.TTL = 0
			s.backend = hiding(s.respond(http.StatusOK, "Cache-Control", "max-age=60"), c.name, c.value)
			s.get("/").want(c.want).wantField("Set-Cookie", "").wantField("Cache-Control", "max-age=60")
		})
	}
}

func TestAHiddenHeaderShortensALifetimeButGivesNone(t *testing.T) {
	play(t, func(s *site) {
		s.Rules.TTL = 0
		s.backend = hiding(s.respond(http.StatusOK, "Cache-Control", "max-age=60"), "Cache-Control", "max-age=5")
		s.get("/")
		s.get("/").want("hit; ttl=5;")
		s.backend = hiding(s.respond(http.StatusOK), "Cache-Control", "max-age=5")
		s.get("/other").want("detail=no-freshness")
	})
}

func TestAHiddenHeadersGroupsAndVaryCount(t *testing.T) {
	play(t, func(s *site) {
		s.Rules.StaleIfError = time.Hour
		s.backend = confirming(`"e"`, hiding(s.backend, "Surrogate-Key", "a", "Vary", "X-Size"))
		s.get("/", "X-Size", "1").want(stored)
		s.get("/", "X-Size", "2").want(stored)
		time.Sleep(time.Minute)
		s.get("/", "X-Size", "1").want(renewed)
		s.purgeGroup("a")
		s.get("/", "X-Size", "1").want(stored)
	})
}

func TestARedirectToItsOwnVariantIsNotStored(t *testing.T) {
	const loops = "detail=redirect"
	for _, c := range []struct{ target, location, want string }{
		{"/a", "/a", loops},
		{"/a", "#top", loops},
		{"/a?z=1&b=2", "?b=2&z=1", loops},
		{"/a?to=/x", "a?to=%2Fx", loops},
		{"/a?q=x+y", "/a?q=x%20y", loops},
		{"/a?utm=1", "/a", loops},
		{"/a?b=1&", "https://EXAMPLE.com:443/a?b=1", loops},
		{"/a?utm=1", "https://public.test/api/a", loops},
		{"/a", "/a/", stored},
		{"/a", "/a?page=1", stored},
		{"/a?page=1", "/a?page=2", stored},
		{"/a", "https://example.com/a", stored},
		{"/a", "http://www.example.com/a", stored},
	} {
		t.Run(c.location, func(t *testing.T) {
			play(t, func(s *site) {
				s.Rules.TTL = 0
				s.prepare = func(read *Read) { read.Coverage = coverage{} }
				s.backend = s.respond(http.StatusFound, "Location", c.location, "Cache-Control", "max-age=60")
				s.get(c.target, "X-Forwarded-Host", "public.test", "X-Forwarded-Prefix", "/api").want(c.want)
			})
		})
	}
}

func TestALoopThatTheFirstReleaseStoredIsReplaced(t *testing.T) {
	play(t, func(s *site) {
		s.prepare = func(read *Read) { read.Coverage = coverage{} }
		s.plant("/a", http.StatusFound, "Location", "/a?b=2&z=1")
		s.get("/a?b=2&z=1").want(stored).wantBody("1")
	})
}
