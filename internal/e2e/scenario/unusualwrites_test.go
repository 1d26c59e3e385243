package scenario

import (
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestUnusualWrites(t *testing.T) { everywhere(t, unusualWriteScenarios) }

func TestTheImpliedPurgeReadsThePathFromBeforeARewrite(t *testing.T) {
	t.Parallel()
	backend := rig.StartBackend(t)
	node := rig.StartNode(t, rig.Site{Before: `route {
		redis_cache {
			ttl 1h
			` + jwtBlock + `
			route /docs/:doc {
				purge_on PUT /docs/:doc doc={jwt.sub}
			}
		}
		rewrite * /v2{path}
		reverse_proxy ` + backend.Addr + `
	}`})
	node.Warm(t, "/docs/1")
	node.Send(t, http.MethodPut, "/docs/1", nil) // it has no token, so the route's rule does not fire
	node.Get(t, "/docs/1").Want(t, "!hit")
}

// answered is a write that the backend answers with a status.
func (s *stage) answered(method, target string, status int, header ...string) write {
	s.backend.Handle(method+" "+target, rig.Respond(status, nil))
	return write{method: method, target: target, header: header}
}

var unusualWriteScenarios = []scenario{{
	name:   "a stranger's form succeeds with a 302 or 303",
	routes: "purge_on any\nroute /posts/:post",
	play: func(t *testing.T, s *stage) {
		shelf := s.shelf("/posts/4")
		for _, status := range []int{302, 303} {
			shelf.wantPurged(t, s.answered(http.MethodPost, "/comments", status), shelf.paths...)
		}
		for _, status := range []int{301, 307, 308, 500} {
			shelf.wantPurged(t, s.answered(http.MethodPost, "/comments", status))
		}
	},
}, {
	name:   "a conflict purges the write's own path",
	routes: "purge_on any\nverify off\nroute /docs/:doc {\npurge_on PUT /docs/:doc doc=*\n}\nroute /*",
	play: func(t *testing.T, s *stage) {
		shelf := s.shelf("/docs/1", "/docs/1?full=1", "/docs/2", "/a", "/b")
		shelf.wantPurged(t, s.answered(http.MethodPut, "/docs/1", 409), "/docs/1", "/docs/1?full=1")
		shelf.wantPurged(t, s.answered(http.MethodDelete, "/a", 412), "/a")
		shelf.wantPurged(t, s.answered(http.MethodPut, "/docs/1", 422))
	},
}, {
	name: "a purge takes each spelling",
	routes: `purge_on any /items/:item/*
		route /items/:item
		route /users/:user {
			purge_on off
		}`,
	play: func(t *testing.T, s *stage) {
		shelf := s.shelf("/items/7", "/items/007", "/items/70", "/users/ann", "/users/Ann", "/users/Bob")
		for _, item := range []string{"7", "07"} {
			shelf.wantPurged(t, s.answered(http.MethodPut, "/items/"+item+"/price", 200), "/items/7", "/items/007")
		}
		for _, user := range []string{"ann", "ANN"} {
			shelf.wantPurged(t, s.answered(http.MethodPut, "/users/"+user, 200), "/users/ann", "/users/Ann")
		}
		s.peer.Get(t, "/users/Ann").WantJSON(t, "path", "/users/Ann")
	},
}, {
	name:   "a group takes the other spellings of its params",
	routes: "route /parts/:part {\ngroup part:{part}\n}",
	play: func(t *testing.T, s *stage) {
		shelf := s.shelf("/parts/7a", "/parts/007A", "/parts/70a")
		s.backend.Handle("POST /stock", rig.Respond(http.StatusOK, nil, "Cache-Group-Invalidation", `"part:7a"`))
		shelf.wantPurged(t, post("/stock", nil), "/parts/7a", "/parts/007A")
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
		shelf := s.shelf("/reviews/1/votes", "/reviews/9/votes", "/products/1")
		shelf.wantPurged(t, s.answered(http.MethodPut, "/reviews/9", 200), "/reviews/9/votes", "/products/1")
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
		shelf := s.shelf("/users/7/orders")
		token := []string{"Authorization", "Bearer not.one.of-ours"}
		shelf.wantPurged(t, s.answered(http.MethodPost, "/orders", 201, token...), shelf.paths...)
		shelf.wantPurged(t, s.answered(http.MethodPost, "/orders", 302, token...))
		shelf.wantPurged(t, s.answered(http.MethodPost, "/orders", 201))
	},
}, {
	name:   "a Location keeps its encoded slash",
	ttl:    "origin",
	site:   "uri strip_prefix /api",
	routes: "route /packages/:id",
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", s.backend.EchoWith("Cache-Control", "max-age=600"))
		shelf := s.shelf("/packages/@kit%2Fcore", "/packages/other")
		for _, prefix := range []string{"", "/api"} {
			s.backend.Handle("POST /publish", rig.Respond(http.StatusCreated, nil, "Location", prefix+shelf.paths[0]))
			shelf.wantPurged(t, post(prefix+"/publish", nil), shelf.paths[0])
		}
	},
}, {
	name:   "a PURGE with a star takes the directive",
	routes: "purge_requests remote_ip 127.0.0.1",
	play: func(t *testing.T, s *stage) {
		shelf := s.shelf("/news", "/about")
		shelf.wantPurged(t, s.answered("PURGE", "/.*", 200), shelf.paths...)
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
		shelf := s.shelf("/posts/1", "/posts/2", "/actions/list")
		s.wantNeverStored(t, "detail=write", "/posts/1/like")
		shelf.wantPurged(t, s.answered(http.MethodGet, "/posts/1/like", 200), "/posts/1")
		shelf.wantPurged(t, s.answered(http.MethodHead, "/Posts/2/like/", 200), "/posts/2")
		shelf.wantPurged(t, s.answered(http.MethodGet, "/posts/1/like", 404))
		shelf.wantPurged(t, s.answered(http.MethodGet, "/actions/reset", 303), shelf.paths...)
	},
}}
