package scenario

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestResponses(t *testing.T) { everywhere(t, hiddenHeaderScenarios, unsaidVaryScenarios) }

// The site lines below come after the cache in Caddy's order, and before the scenario's own reverse_proxy.
const inPlaceOfTheBackend = `
	reverse_proxy /file/* $BACKEND {
		handle_response {
			respond "file"
		}
	}
	reverse_proxy /relayed/* $BACKEND {
		handle_response {
			rewrite * /bucket
			reverse_proxy $BACKEND
		}
	}
	reverse_proxy /edited/* $BACKEND {
		header_down -Cache-Control
	}`

var hiddenHeaderScenarios = []scenario{{
	name: "a ban counts behind handle_response, but not once header_down has dropped it",
	site: inPlaceOfTheBackend,
	play: func(t *testing.T, s *stage) {
		for _, target := range []string{"/file/1", "/relayed/1", "/edited/1"} {
			s.backend.Handle("GET "+target, s.backend.EchoWith("Cache-Control", "no-store"))
		}
		s.wantNeverStored(t, "detail=no-store", "/file/1")
		s.wantNeverStored(t, "detail=no-store", "/relayed/1")
		s.wantApart(t, "/edited/1", "/file/2", "/relayed/2")
	},
}, {
	name: "groups and their purges count behind handle_response",
	site: inPlaceOfTheBackend,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("GET /file/1", s.backend.EchoWith("Surrogate-Key", "hidden"))
		s.backend.Handle("POST /file/2", s.backend.EchoWith("Cache-Group-Invalidation", `"hidden"`))
		s.Warm(t, "/file/1").WantBody(t, "file").WantHeader(t, "Surrogate-Key", "")
		s.peer.Send(t, http.MethodPost, "/file/2", nil)
		s.Get(t, "/file/1").Want(t, "!hit")
	},
}, {
	name: "the header of an earlier forward_auth is not the backend's",
	site: inPlaceOfTheBackend + `
		forward_auth $BACKEND {
			uri /auth
		}`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("GET /auth", s.backend.EchoWith("Cache-Control", "no-store"))
		s.wantApart(t, "/file/1", "/plain")
	},
}}

var unsaidVaryScenarios = []scenario{{
	name: "each origin gets its own CORS fields on each node",
	play: func(t *testing.T, s *stage) {
		const allowOrigin = "Access-Control-Allow-Origin"
		s.backend.Handle("GET /cors", func(w http.ResponseWriter, r *http.Request) {
			w.Header()[allowOrigin] = r.Header["Origin"]
			s.backend.Echo(w, r)
		})
		s.Warm(t, "/cors")
		for _, origin := range []string{"https://a.test", "https://b.test"} {
			s.Get(t, "/cors", "Origin", origin).Want(t, "stored")
			s.peer.Get(t, "/cors", "Origin", origin).Want(t, "hit").WantHeader(t, allowOrigin, origin)
		}
		s.peer.Get(t, "/cors").Want(t, "hit").WantHeader(t, allowOrigin, "")
	},
}, {
	name:   "the answer to a Prefer reaches nobody else",
	routes: `route /rows`,
	play: func(t *testing.T, s *stage) {
		s.Get(t, "/rows", "Prefer", "count=exact").Want(t, "stored")
		s.peer.Get(t, "/rows").Want(t, "stored")
		s.peer.Get(t, "/rows", "Prefer", "count=exact").Want(t, "hit")
	},
}, {
	name: "a redirect that drops an ignored name is not stored",
	routes: `ignore query utm_*
		status 200 301`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("GET /page", rig.Respond(http.StatusMovedPermanently, "", "Location", "/page"))
		s.wantNeverStored(t, "detail=redirect", "/page?utm_source=x")
		s.wantApart(t, "/page?other=x")
	},
}, {
	name: "the backend keeps its gzip, and knows its own tag in If-Match",
	routes: `route /text
		route /off {
			encode off
		}`,
	play: func(t *testing.T, s *stage) {
		answer := rig.Respond(http.StatusOK, strings.Repeat("text ", 200), "Vary", "Accept-Encoding", "Etag", `"1"`)
		s.backend.Handle("GET /text", answer)
		s.backend.Handle("GET /off", answer)
		s.Warm(t, "/off", "Accept-Encoding", "gzip").WantHeader(t, "Content-Encoding", "")
		s.Warm(t, "/text", "Accept-Encoding", "gzip").WantHeader(t, "Etag", `"1-gzip"`)
		for _, method := range []string{http.MethodGet, http.MethodPut} {
			s.Send(t, method, "/text", nil, "If-Match", `"1-gzip"`)
			calls := s.backend.Received(method + " /text")
			if got := calls[len(calls)-1].Header.Get("If-Match"); got != `"1"` {
				t.Errorf("a %s reached the backend with If-Match: %s", method, got)
			}
		}
	},
}}

func TestPastTheBuffersBodiesStream(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("x", 200<<10)
	venue{options: "buffers 128KiB"}.play(t, []scenario{{
		name: "a read bypasses",
		routes: `route /large
			route POST /search`,
		play: func(t *testing.T, s *stage) {
			s.backend.Handle("GET /large", rig.Respond(http.StatusOK, large))
			s.Get(t, "/large").Want(t, "fwd=bypass", "detail=buffers").WantBody(t, large)
			s.Send(t, http.MethodPost, "/search", large).Want(t, "fwd=bypass")
			if got := s.backend.Received("POST /search")[0].Content; got != large {
				t.Errorf("the backend got %d bytes of %d", len(got), len(large))
			}
		},
	}, {
		name: "a rule widens",
		routes: `route /items/:id {
				purge_on POST /edit id={body.id}
			}`,
		play: func(t *testing.T, s *stage) {
			s.Warm(t, "/items/2")
			s.Send(t, http.MethodPost, "/edit", map[string]string{"id": "1"})
			s.Get(t, "/items/2").Want(t, "hit")
			s.Send(t, http.MethodPost, "/edit", map[string]string{"id": "1", "note": large})
			s.Get(t, "/items/2").Want(t, "!hit")
		},
	}, {
		name:   "each response gives its room back",
		routes: `route /medium/:id`,
		play: func(t *testing.T, s *stage) {
			for _, target := range []string{"/medium/1", "/medium/2", "/medium/3"} {
				s.backend.Handle("GET "+target, rig.Respond(http.StatusOK, large[:70<<10], "Content-Length", "71680"))
				s.Warm(t, target)
			}
		},
	}})
}
