package scenario

import (
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestUnusualWrites(t *testing.T) { everywhere(t, unusualWriteScenarios) }

// wantPurged checks which of some reads an act makes the peer fetch again.
func (s *stage) wantPurged(t *testing.T, reads []string, act func(), want ...string) {
	t.Helper()
	for _, target := range reads {
		s.peer.Warm(t, target)
	}
	act()
	var purged []string
	for _, target := range reads {
		if !s.peer.Get(t, target).Has("hit") {
			purged = append(purged, target)
		}
	}
	rig.WantSame(t, "purged", purged, want)
}

// sends is an act: a request that the backend answers with a status.
func (s *stage) sends(t *testing.T, method, target string, status int, header ...string) func() {
	return func() {
		s.backend.Handle(method+" "+target, rig.Respond(status, nil))
		s.Send(t, method, target, nil, header...).WantStatus(t, status)
	}
}

var unusualWriteScenarios = []scenario{{
	name:   "a stranger's form succeeds with a 302 or 303",
	routes: "purge_on any\nroute /posts/:post",
	play: func(t *testing.T, s *stage) {
		reads := []string{"/posts/4"}
		for _, status := range []int{302, 303} {
			s.wantPurged(t, reads, s.sends(t, http.MethodPost, "/comments", status), reads...)
		}
		for _, status := range []int{301, 307, 308, 500} {
			s.wantPurged(t, reads, s.sends(t, http.MethodPost, "/comments", status))
		}
	},
}, {
	name:   "a conflict purges the write's own path",
	routes: "purge_on any\nverify off\nroute /docs/:doc {\npurge_on PUT /docs/:doc doc=*\n}\nroute /*",
	play: func(t *testing.T, s *stage) {
		reads := []string{"/docs/1", "/docs/1?full=1", "/docs/2", "/a", "/b"}
		s.wantPurged(t, reads, s.sends(t, http.MethodPut, "/docs/1", 409), "/docs/1", "/docs/1?full=1")
		s.wantPurged(t, reads, s.sends(t, http.MethodDelete, "/a", 412), "/a")
		s.wantPurged(t, reads, s.sends(t, http.MethodPut, "/docs/1", 422))
	},
}, {
	name: "a purge takes each spelling",
	routes: `purge_on any /items/:item/*
		route /items/:item
		route /users/:user {
			purge_on off
		}`,
	play: func(t *testing.T, s *stage) {
		reads := []string{"/items/7", "/items/007", "/items/70", "/users/ann", "/users/Ann", "/users/Bob"}
		for _, item := range []string{"7", "07"} {
			s.wantPurged(t, reads, s.sends(t, http.MethodPut, "/items/"+item+"/price", 200), "/items/7", "/items/007")
		}
		for _, user := range []string{"ann", "ANN"} {
			s.wantPurged(t, reads, s.sends(t, http.MethodPut, "/users/"+user, 200), "/users/ann", "/users/Ann")
		}
		s.peer.Get(t, "/users/Ann").WantJSON(t, "path", "/users/Ann")
	},
}, {
	name:   "a purge voids the fill of another spelling, and a fence covers it",
	routes: "route /users/:user {\nfence\n}",
	play: func(t *testing.T, s *stage) {
		finish := beginSlowRead(t, s.peer, s.backend, "/users/Ann")
		version := s.Send(t, http.MethodPut, "/users/ann", nil).Version()
		finish().Want(t, "detail=purged")
		s.peer.Warm(t, "/users/Ann").WantVersion(t, version)

		hold := s.backend.Hold("PUT /users/ann")
		write := s.Begin(http.MethodPut, "/users/ann", nil)
		hold.AwaitReached(t)
		s.peer.Get(t, "/users/Ann").Want(t, "detail=writing")
		hold.Release()
		write.Reply(t)
	},
}, {
	name:   "an id from outside the routes binds only its own resource",
	routes: "purge_on any /reviews/:id\nroute /reviews/:id/votes\nroute /products/:id",
	play: func(t *testing.T, s *stage) {
		reads := []string{"/reviews/1/votes", "/reviews/9/votes", "/products/1"}
		s.wantPurged(t, reads, s.sends(t, http.MethodPut, "/reviews/9", 200), "/reviews/9/votes", "/products/1")
	},
}, {
	name: "a token that only the backend takes widens",
	routes: `jwt {
			secret 0123456789abcdef0123456789abcdef
			audience shop
		}
		route /users/:sub/orders {
			purge_on POST /orders sub={jwt.sub}
		}`,
	play: func(t *testing.T, s *stage) {
		reads := []string{"/users/7/orders"}
		token := []string{"Authorization", "Bearer not.one.of-ours"}
		s.wantPurged(t, reads, s.sends(t, http.MethodPost, "/orders", 201, token...), reads...)
		s.wantPurged(t, reads, s.sends(t, http.MethodPost, "/orders", 302, token...))
		s.wantPurged(t, reads, s.sends(t, http.MethodPost, "/orders", 201))
	},
}, {
	name:   "a Location keeps its encoded slash",
	ttl:    "origin",
	site:   "uri strip_prefix /api",
	routes: "route /packages/:id",
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", s.backend.EchoWith("Cache-Control", "max-age=600"))
		reads := []string{"/packages/@kit%2Fcore", "/packages/other"}
		for _, prefix := range []string{"", "/api"} {
			s.backend.Handle("POST /publish", rig.Respond(http.StatusCreated, nil, "Location", prefix+reads[0]))
			s.wantPurged(t, reads, func() { s.Send(t, http.MethodPost, prefix+"/publish", nil) }, reads[0])
		}
	},
}, {
	name:   "a PURGE with a star takes the directive",
	routes: "purge_requests remote_ip 127.0.0.1",
	play: func(t *testing.T, s *stage) {
		reads := []string{"/news", "/about"}
		s.wantPurged(t, reads, s.sends(t, "PURGE", "/.*", 200), reads...)
	},
}, {
	name: "a GET that a rule names is a write",
	routes: `purge_on GET /actions/*
		harmless GET /actions/list
		route /posts/:post {
			purge_on GET /posts/:post/like
		}
		route /posts/:post/like
		route /actions/:action`,
	play: func(t *testing.T, s *stage) {
		reads := []string{"/posts/1", "/posts/2", "/actions/list"}
		s.wantNeverStored(t, "detail=write", "/posts/1/like")
		s.wantPurged(t, reads, s.sends(t, http.MethodGet, "/posts/1/like", 200), "/posts/1")
		s.wantPurged(t, reads, s.sends(t, http.MethodHead, "/Posts/2/like/", 200), "/posts/2")
		s.wantPurged(t, reads, s.sends(t, http.MethodGet, "/posts/1/like", 404))
		s.wantPurged(t, reads, s.sends(t, http.MethodGet, "/actions/reset", 303), reads...)
	},
}}
