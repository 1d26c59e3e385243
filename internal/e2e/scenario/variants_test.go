package scenario

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var variantScenarios = []scenario{{
	name: "one key keeps hosts, paths and queries apart",
	routes: `route /one/:id {
			key one
		}
		route /another {
			key one
		}`,
	play: func(t *testing.T, s *stage) {
		s.wantApart(t, "/one/1", "/one/2", "/another", "/one/1?a=1&b=2", "/one/1?a=1%26b=2", "/one/1?a=2&b=1",
			"/one/1?a=1&a=2", "/one/1?a=2&a=1", "/one/1?a=1,2")
		s.Get(t, "/one/1?b=2&a=1").Want(t, "hit")
		otherHost := strings.Replace(s.Host, "api", "www", 1)
		s.Get(t, "/one/1", "Host", otherHost).Want(t, "stored").WantJSON(t, "host", otherHost)
	},
}, {
	name:   "a query that Go cannot parse is not taken for another",
	routes: `route /odd`,
	play: func(t *testing.T, s *stage) {
		for _, query := range []string{"", "a=1;b=2", "a=1;b=3", "a=%zz", "a=%yy", "=1", "=2"} {
			s.Get(t, "/odd?"+query).Want(t, "!hit")
		}
	},
}, {
	name:   "a JSON body counts by its meaning",
	routes: `route POST /search`,
	play: func(t *testing.T, s *stage) {
		for _, body := range []string{
			`{"a":1,"b":{"c":[1,2],"d":null}}`,
			`{"a":1,"b":{"c":[2,1],"d":null}}`,
			`{"a":"1","b":{"c":[1,2],"d":null}}`,
			`{"a":1,"b":{"c":[1,2]}}`,
			`{"n":9007199254740992}`,
			`{"n":9007199254740993}`,
			`{"s":"a b"}`,
			`{"s":"ab"}`,
			`{"s":"\ud800"}`,
			`{"s":"\ud801"}`,
			`{"x":1,"x":2}`,
			`{"x":2,"x":1}`,
		} {
			s.Send(t, http.MethodPost, "/search", body).Want(t, "!hit").WantJSON(t, "body", body)
		}
		s.Send(t, http.MethodPost, "/search", "{ \"b\": {\"c\": [1, 2], \"d\": null},\n\"a\": 1 }").Want(t, "hit")
		s.Send(t, http.MethodPost, "/search", `{"s":"ab"}`, "Content-Type", "text/plain").Want(t, "!hit")
	},
}, {
	name:   "a GET with a body shares nothing with another body",
	routes: `route /elastic`,
	play: func(t *testing.T, s *stage) {
		s.Warm(t, "/elastic")
		for _, body := range []string{`{"q":1}`, `{"q":2}`} {
			s.Send(t, http.MethodGet, "/elastic", body).WantJSON(t, "body", body)
		}
		s.Get(t, "/elastic").WantJSON(t, "body", "")
	},
}, {
	name: "vary adds headers to the default's",
	routes: `vary Accept-Language
		route /varies {
			vary X-Theme
		}`,
	play: func(t *testing.T, s *stage) {
		for _, want := range []string{"stored", "hit"} {
			s.Get(t, "/varies").Want(t, want)
			s.Get(t, "/varies", "Accept-Language", "de").Want(t, want)
			s.Get(t, "/varies", "X-Theme", "de").Want(t, want)
		}
		s.Get(t, "/varies", "X-Request-Id", "1").Want(t, "hit")
	},
}, {
	name:   "the response's Vary counts, but for Accept-Encoding",
	routes: `route /language`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", func(w http.ResponseWriter, r *http.Request) {
			rig.Respond(http.StatusOK, r.Header.Get("Accept-Language"),
				"Vary", "Accept-Encoding", "Vary", "accept-language")(w, r)
		})
		for _, want := range []string{"stored", "hit"} {
			for _, language := range []string{"de", "fr", ""} {
				s.Get(t, "/language", "Accept-Language", language).Want(t, want).WantBody(t, language)
			}
		}
		s.peer.Get(t, "/language", "Accept-Language", "fr", "Accept-Encoding", "br").Want(t, "hit").WantBody(t, "fr")
	},
}, {
	name:   "a waiter does not get the leader's language",
	routes: `route /crowd`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", func(w http.ResponseWriter, r *http.Request) {
			rig.Respond(http.StatusOK, r.Header.Get("Accept-Language"), "Vary", "Accept-Language")(w, r)
		})
		finish := beginSlowRead(t, s.Client, s.backend, "/crowd")
		waiter := s.Begin(http.MethodGet, "/crowd", nil, "Accept-Language", "fr")
		awaitInFlight(t, s.node, 2)
		finish().WantBody(t, "")
		waiter.Reply(t).WantBody(t, "fr")
	},
}, {
	name: "ignore takes from the variant",
	routes: `ignore query utm_*
		route GET POST /tracked {
			ignore query _
			ignore body requestId
		}`,
	play: func(t *testing.T, s *stage) {
		s.Get(t, "/tracked?utm_source=a&x=1").Want(t, "stored")
		s.Get(t, "/tracked?x=1&utm_medium=b&_=123").Want(t, "hit")
		s.Get(t, "/tracked?x=2").Want(t, "stored")
		s.Send(t, http.MethodPost, "/tracked", `{"requestId":1,"x":1}`).Want(t, "stored")
		s.Send(t, http.MethodPost, "/tracked", `{"x":1,"requestId":2}`).Want(t, "hit")
		s.Send(t, http.MethodPost, "/tracked", `{"x":2,"requestId":2}`).Want(t, "stored")
	},
}, {
	name: "two directives in one site share nothing",
	site: `@beta header X-Beta 1
		handle @beta {
			redis_cache {
				ttl 10m
				route /twin
			}
			reverse_proxy $BACKEND
		}`,
	routes: `route /twin`,
	play: func(t *testing.T, s *stage) {
		for _, want := range []string{"stored", "hit"} {
			s.Get(t, "/twin").Want(t, want)
			s.Get(t, "/twin", "X-Beta", "1").Want(t, want)
		}
	},
}, {
	name: "the variants of a key are capped",
	routes: `route /capped {
			max_variants 4
		}`,
	play: func(t *testing.T, s *stage) {
		size := func(from, to int) int64 {
			for i := from; i < to; i++ {
				s.Get(t, fmt.Sprint("/capped?n=", i)).WantJSON(t, "query", fmt.Sprint("n=", i))
			}
			return s.redis.HLen(t.Context(), "cache:capped").Val()
		}
		atCap := size(0, 4)
		later := size(4, 40)
		if later == 0 || later > atCap {
			t.Errorf("the entry had %d fields at the cap, and then %d", atCap, later)
		}
		s.Warm(t, "/capped?n=new")
	},
}}
