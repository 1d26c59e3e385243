package scenario

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const takesPurges = "groups_from cache-tags xkey\npurge_requests header X-Purge yes\n"

func purgeRequest(method, target string, header ...string) write {
	return write{method: method, target: target, header: append(header, "X-Purge", "yes")}
}

var purgeRequestScenarios = []scenario{{
	name:   "tags purge their groups, and a regexp the directive",
	routes: takesPurges + "route /:page",
	play: func(t *testing.T, s *stage) {
		var many string
		for i := range 2000 {
			many += fmt.Sprintf("n:%d,", i)
		}
		s.backend.Handle("/a", s.backend.EchoWith("Xkey", "/books/1 a"))
		s.backend.Handle("/b", s.backend.EchoWith("Cache-Tags", many))
		s.backend.Handle("/more", s.backend.EchoWith("Cache-Tags", many, "Xkey", "more"))
		s.wantNeverStored(t, "detail=groups", "/more")
		shelf := s.shelf("/a", "/b", "/c")
		shelf.wantPurged(t, purgeRequest("PURGE", "/c", "Surrogate-Key", "x, n:1999"), "/b")
		shelf.wantPurged(t, purgeRequest("BAN", "/", "ApiPlatform-Ban-Regex", `(/books/1|x)($|\,)`), "/a")
		shelf.wantPurged(t, purgeRequest("BAN", "/", "Cache-Tags", "n:.*"), "/a", "/b", "/c")
		shelf.wantPurged(t, write{method: "BAN", target: "/a"})
		s.Send(t, "BAN", "/a", nil).WantStatus(t, http.StatusForbidden)
		s.backend.WantCalls(t, "BAN /a", 0)
	},
}, {
	name: "a URL purges the key of its GET, with any value for the rest",
	routes: takesPurges + `route /items/:id {
			param tab {query.tab} default=main
			param lang {header.X-Lang} default=en
		}
		route /find {
			code books
			param kind {query.kind}
			when kind=book
		}
		route /find`,
	play: func(t *testing.T, s *stage) {
		shelf := s.shelf("/items/1", "/items/1?tab=a", "/items/2?tab=a", "/find?kind=book", "/find?kind=film")
		s.Warm(t, "/items/1?tab=a", "X-Lang", "de")
		shelf.wantPurged(t, purgeRequest("PURGE", "/items/1?tab=a"), "/items/1?tab=a")
		s.Get(t, "/items/1?tab=a", "X-Lang", "de").Want(t, "!hit")
		shelf.wantPurged(t, purgeRequest("PURGE", "/items/1"), "/items/1", "/items/1?tab=a")
		shelf.wantPurged(t, purgeRequest("PURGE", "/find?kind=book"), "/find?kind=book")
		shelf.wantPurged(t, purgeRequest("PURGE", "/find?kind=film"), "/find?kind=film")
		shelf.wantPurged(t, purgeRequest("PURGE", "/find"), "/find?kind=book", "/find?kind=film")
		shelf.wantPurged(t, purgeRequest("PURGE", "/elsewhere"))
	},
}, {
	name:   "a purge by an inner port reaches the public address",
	routes: takesPurges,
	play: func(t *testing.T, s *stage) {
		s.shelf("/a", "/b").wantPurged(t, purgeRequest("PURGE", "/a", "Host", s.Host+":8080"), "/a")
	},
}, {
	name:   "a purge request passes no gate, and voids a fill in flight",
	site:   "@inside remote_ip 127.0.0.1",
	routes: "purge_requests @inside\ngate user /private {\ncheck /me\nttl 1m\n}",
	play: func(t *testing.T, s *stage) {
		s.Send(t, "PURGE", "/private", nil).WantStatus(t, http.StatusOK)
		s.backend.WantCalls(t, "GET /me", 0)
		s.Warm(t, "/warm")
		finish := beginSlowRead(t, s.peer, s.backend, "/slow")
		s.Send(t, "PURGE", "/slow", nil).WantStatus(t, http.StatusOK)
		finish().Want(t, "!stored", "detail=purged")
	},
}, {
	name:   "an entry keeps a stripped group through a revalidation",
	ttl:    "origin",
	routes: takesPurges + "strip xkey",
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("/a", func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("If-None-Match") != "" {
				rig.Respond(http.StatusNotModified, "", "ETag", `"1"`, "Cache-Control", "max-age=600")(w, r)
				return
			}
			s.backend.EchoWith("ETag", `"1"`, "Cache-Control", "max-age=600", "Xkey", "stripped")(w, r)
		})
		s.Warm(t, "/a").WantHeader(t, "Xkey", "")
		s.Get(t, "/a", "Cache-Control", "no-cache").Want(t, "fwd=stale", "stored")
		s.shelf("/a").wantPurged(t, purgeRequest("PURGE", "/", "Xkey", "stripped"), "/a")
	},
}, {
	name:   "groups_from counts behind handle_response",
	site:   inPlaceOfTheBackend,
	routes: takesPurges,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("GET /file/1", s.backend.EchoWith("Xkey", "concealed"))
		s.Warm(t, "/file/1").WantHeader(t, "Xkey", "")
		s.peer.Send(t, "PURGE", "/", nil, "Xkey", "concealed", "X-Purge", "yes")
		s.Get(t, "/file/1").Want(t, "!hit")
	},
}}

func TestPurgeRequestsAcrossAReloadAndAnOutage(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	site := rig.Site{Directive: "ttl 10m"}.Using(t, redis)
	site.Backend.Handle("/a", site.Backend.EchoWith("Xkey", "a"))
	node := rig.StartNode(t, site)
	node.Warm(t, "/a")

	site.Directive = "ttl 10m\npurge_requests /a"
	node.Reload(t, site)
	node.Get(t, "/a").Want(t, "!hit") // it was stored without the marks that a purge by URL needs
	node.Send(t, "PURGE", "/b", nil).WantStatus(t, http.StatusForbidden)

	site.Directive = "ttl 10m\n" + takesPurges
	node.Reload(t, site)
	node.Get(t, "/a").Want(t, "!hit") // it was stored without its group

	redis.Kill()
	node.Send(t, "PURGE", "/a", nil, "X-Purge", "yes").WantStatus(t, http.StatusServiceUnavailable)
}
