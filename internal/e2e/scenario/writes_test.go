package scenario

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var outcomeScenarios = []scenario{{
	name:   "any answer but a 4xx purges, and so does a conflict",
	routes: `route /outcome`,
	play: func(t *testing.T, s *stage) {
		shelf := s.shelf("/outcome")
		put := write{method: "PUT", target: "/outcome"}
		// These go first, since the purge for a 5xx is repeated a second later.
		for _, status := range []int{400, 401, 422} {
			s.backend.Handle("PUT /outcome", rig.Respond(status, nil))
			shelf.wantPurged(t, put)
		}
		for _, status := range []int{200, 204, 303, 409, 412, 500, 503} {
			s.backend.Handle("PUT /outcome", rig.Respond(status, nil))
			shelf.wantPurged(t, put, "/outcome")
		}
		s.backend.Handle("PUT /outcome", hangUp)
		shelf.wantPurged(t, put, "/outcome")
	},
}, {
	name: "only after a soft purge can an entry still cover a failure",
	routes: `route /cover/:id {
			stale_if_error 10m
			stale_while_revalidate 10m
			purge_on PUT /all-covers
		}`,
	play: func(t *testing.T, s *stage) {
		unavailable := rig.Respond(http.StatusServiceUnavailable, nil)
		for _, target := range []string{"/cover/1", "/all-covers"} {
			s.backend.Handle("*", s.backend.Echo)
			held := s.peer.Warm(t, "/cover/1").Version()
			s.backend.Handle("*", unavailable)
			s.Send(t, "PUT", target, nil).WantStatus(t, http.StatusServiceUnavailable)
			s.peer.Get(t, "/cover/1").Want(t, "detail=served-stale").WantVersion(t, held)

			s.backend.Version.Add(1)
			s.backend.Handle("*", s.backend.Echo)
			s.peer.Get(t, "/cover/1").Want(t, "stored").WantVersion(t, held+1)

			s.Send(t, "PUT", target, nil)
			s.backend.Handle("*", unavailable)
			s.peer.Get(t, "/cover/1").WantStatus(t, http.StatusServiceUnavailable)
		}
	},
}, {
	name: "a purged entry covers no failure that was already under way",
	routes: `route /late {
			stale_if_error 10m
		}`,
	play: func(t *testing.T, s *stage) {
		s.peer.Warm(t, "/late")
		s.backend.Handle("*", rig.Respond(http.StatusServiceUnavailable, nil))
		s.Send(t, "PUT", "/late", nil)
		finish := beginSlowRead(t, s.peer, s.backend, "/late")
		s.backend.Handle("PUT /late", s.backend.Echo)
		s.Send(t, "PUT", "/late", nil).WantVersion(t, 2)
		s.peer.Get(t, "/late").WantStatus(t, http.StatusServiceUnavailable)
		finish()
		s.peer.Get(t, "/late").WantStatus(t, http.StatusServiceUnavailable)
	},
}, {
	name: "strangers cannot flush a route",
	routes: `route /guarded/:id {
			purge_on POST /orders id={body.id}
		}`,
	play: func(t *testing.T, s *stage) {
		shelf := s.shelf("/guarded/1", "/guarded/2")
		for _, status := range []int{307, 500} {
			s.backend.Handle("/orders", rig.Respond(status, nil))
			shelf.wantPurged(t, write{"POST", "/orders", `{}`, nil})
			shelf.wantPurged(t, write{"POST", "/orders", `{"id":1}`, nil}, "/guarded/1")
			shelf.wantPurged(t, write{"POST", "/orders", `{}`, []string{"Authorization", "a"}}, shelf.paths...)
		}
	},
}, {
	name: "a write is seen to its end after its client hangs up",
	routes: `route /left/:id {
			purge_on POST /leave id={response.id}
		}`,
	play: func(t *testing.T, s *stage) {
		commit := s.backend.NewBarrier()
		s.backend.Handle("/leave", func(w http.ResponseWriter, r *http.Request) {
			commit.Wait()
			s.backend.Version.Add(1)
			rig.Respond(http.StatusOK, `{"id":1}`)(w, r)
		})
		writer := s.Begin("POST", "/leave", `{}`)
		commit.AwaitReached(t)
		writer.HangUp()
		rig.Eventually(t, "the client has gone", writer.Done)
		s.peer.Warm(t, "/left/1").WantVersion(t, 1)
		s.peer.Warm(t, "/left/2")
		commit.Release()
		rig.Eventually(t, "the purge", func() bool { return s.peer.Get(t, "/left/1").Version() == 2 })
		s.peer.Get(t, "/left/2").Want(t, "hit")
	},
}, {
	name:   "the purge is done before a write's header is sent",
	routes: `route /streamed`,
	play: func(t *testing.T, s *stage) {
		rest := s.backend.NewBarrier()
		defer rest.Release()
		s.backend.Handle("PUT /streamed", func(w http.ResponseWriter, _ *http.Request) {
			s.backend.Version.Add(1)
			flush(w, "done")
			rest.Wait()
		})
		s.peer.Warm(t, "/streamed")
		response, err := s.Open(t.Context(), "PUT", "/streamed", nil)
		rig.Must(t, err)
		defer response.Body.Close()
		s.peer.Get(t, "/streamed").WantVersion(t, 2)
	},
}}

var groupScenarios = []scenario{{
	name: "the backend purges groups that it or the route named",
	routes: `route /books/:id
		route /authors/:id {
			group people author:{id}
		}`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("/books/1", s.backend.EchoWith("Cache-Groups", `"novels", "author:a"`))
		s.backend.Handle("/books/2", s.backend.EchoWith("Surrogate-Key", "novels author:b"))
		shelf := s.shelf("/books/1", "/books/2", "/authors/a", "/authors/b")
		for groups, purged := range map[string][]string{
			`"novels"`:             {"/books/1", "/books/2"},
			`"author:a"`:           {"/books/1", "/authors/a"},
			`"people", "author:b"`: {"/books/2", "/authors/a", "/authors/b"},
			`"Novels", "author"`:   nil,
		} {
			s.backend.Handle("/publish", s.backend.EchoWith("Cache-Group-Invalidation", groups))
			shelf.wantPurged(t, write{method: "POST", target: "/publish"}, purged...)
		}
		s.backend.Handle("/publish", s.backend.EchoWith("Cache-Group-Invalidation", `"novels"`))
		shelf.wantPurged(t, write{method: "GET", target: "/publish"})
	},
}, {
	name:   "a slow fill loses to every kind of purge",
	routes: racedRoute,
	play: func(t *testing.T, s *stage) {
		scriptRacedRoute(s.backend)
		for i, purge := range racedPurges {
			for _, overtaken := range []bool{false, true} {
				path := fmt.Sprintf("/raced/a/%d-%t", i, overtaken)
				finish := beginSlowRead(t, s.peer, s.backend, path)
				version := s.backend.Version.Add(1)
				purge(t, s.Client, path)
				var later *rig.Pending
				if overtaken {
					later = s.peer.Begin(http.MethodGet, path, nil)
				}
				// A read may wait for a fill whose groups are not known yet, but for no other that is purged.
				if overtaken && i < len(racedPurges)-1 {
					later.Reply(t)
				}
				finish().Want(t, "!stored", "detail=purged").WantVersion(t, version-1)
				if overtaken {
					later.Reply(t).WantVersion(t, version)
				}
				s.peer.Get(t, path).WantVersion(t, version)
				s.Warm(t, path).WantVersion(t, version)
			}
		}
	},
}, {
	name:   "a read after a purge takes nothing from the fill it waited for",
	routes: racedRoute,
	play: func(t *testing.T, s *stage) {
		scriptRacedRoute(s.backend)
		for i, purge := range racedPurges {
			path := fmt.Sprint("/raced/a/", i)
			finish := beginSlowRead(t, s.Client, s.backend, path)
			version := s.backend.Version.Add(1)
			purge(t, s.peer, path)
			crowd := beginCrowd(s.Client, 3, path)
			finish()
			for _, reader := range crowd {
				reader.Reply(t).WantVersion(t, version)
			}
		}
	},
}}

// racedRoute can be purged in each of the ways in racedPurges.
const racedRoute = `route /raced/:class/:id {
	key raced:{class}:{id}
	group configured
	purge_on POST /class/:class
	purge_on POST /route
}`

func scriptRacedRoute(backend *rig.Backend) {
	backend.Handle("*", func(w http.ResponseWriter, r *http.Request) {
		switch r.Method {
		case http.MethodGet:
			backend.EchoWith("Cache-Groups", `"declared"`)(w, r)
		case http.MethodPatch:
			w.WriteHeader(http.StatusInternalServerError)
		default:
			w.Header().Set("Cache-Group-Invalidation", r.Header.Get("X-Groups"))
		}
	})
}

func purgeBy(method, target string, header ...string) func(*testing.T, rig.Client, string) {
	return func(t *testing.T, writer rig.Client, path string) {
		t.Helper()
		if target != "" {
			path = target
		}
		writer.Send(t, method, path, nil, header...)
	}
}

// racedPurges are exact, soft, wide, whole-route, and by either kind of group.
var racedPurges = []func(t *testing.T, writer rig.Client, path string){
	purgeBy("POST", ""), purgeBy("PATCH", ""), purgeBy("POST", "/class/a"), purgeBy("POST", "/route"),
	purgeBy("POST", "/group", "X-Groups", `"configured"`), purgeBy("POST", "/group", "X-Groups", `"declared"`),
}

func TestPurgesArePublished(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	backend := rig.StartBackend(t)
	scriptRacedRoute(backend)
	site := rig.Site{Backend: backend, Directive: "ttl 10m\n" + racedRoute}
	node := rig.StartNode(t, site.Using(t, server))
	node.Warm(t, "/raced/a/1")
	listener := server.Client.Subscribe(t.Context(), "cache:purges")
	defer listener.Close()
	_, err := listener.Receive(t.Context())
	rig.Must(t, err)

	for _, c := range []struct {
		write write
		want  string // [v,keys,groups,routes,soft]
	}{
		{write{"POST", "/raced/a/1", nil, nil}, `[1,["raced:a:1"],[],[],false]`},
		{write{"PATCH", "/raced/a/1", nil, nil}, `[1,["raced:a:1"],[],[],true]`},
		{write{"POST", "/route", nil, nil}, `[1,[],[],["raced-class-id"],false]`},
		{write{"POST", "/group", nil, []string{"X-Groups", `"declared"`}}, `[1,[],["declared"],[],false]`},
	} {
		node.Send(t, c.write.method, c.write.target, nil, c.write.header...)
		message, err := listener.ReceiveTimeout(t.Context(), rig.Patience)
		rig.Must(t, err)
		payload := message.(*redis.Message).Payload
		if gjson.Get(payload, "[v,keys,groups,routes,soft]").Raw != c.want ||
			gjson.Get(payload, "cause").String() == "" {
			t.Errorf("%v published %s, want %s and a cause", c.write, payload, c.want)
		}
	}
}

func TestRulesReadAWriteAsItReachedTheDirective(t *testing.T) {
	t.Parallel()
	backend := rig.StartBackend(t)
	node := rig.StartNode(t, rig.Site{Before: `
		route /any/* {
			redis_cache {
				ttl 1h
			}
			uri strip_prefix /any
			reverse_proxy ` + backend.Addr + `
		}
		route {
			redis_cache {
				route /items/:id {
					ttl 1h
					purge_on POST /query id={query.id}
					purge_on POST /header id={header.X-Id}
					purge_on POST /path/* id={http.request.uri.path.1}
				}
			}
			rewrite /index/2?id=2
			request_header X-Id 2
			reverse_proxy ` + backend.Addr + `
		}`})
	for write, read := range map[string]string{
		"/any/7":      "/any/7",
		"/query?id=1": "/items/1",
		"/header":     "/items/1",
		"/path/1":     "/items/1",
	} {
		node.Warm(t, read)
		node.Send(t, http.MethodPost, write, nil, "X-Id", "1").WantStatus(t, http.StatusOK)
		node.Get(t, read).Want(t, "!hit")
	}
}

func TestAPostThatOnlyResemblesAReadFiresItsRule(t *testing.T) {
	t.Parallel()
	node := rig.StartNode(t, rig.Site{Backend: rig.StartBackend(t), Directive: `
		ttl 1h
		route POST /tags/search
		route /tags {
			purge_on POST /tags/:name
		}`})
	for target, want := range map[string]string{"/tags/search": "hit", "/tags/Search": "!hit"} {
		node.Warm(t, "/tags")
		node.Send(t, http.MethodPost, target, nil)
		node.Get(t, "/tags").Want(t, want)
	}
}
