package scenario

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestKeysAndVariants(t *testing.T) {
	t.Parallel()
	onRedis(t, 2, "").play(t, keyScenarios, routingScenarios, variantScenarios)
}

func sha256Hex(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

var keyScenarios = []scenario{{
	name: "the default key is the code and each param",
	routes: `route /users/:id
		route /v1/role/read
		route /orgs/:org/teams/:team {
			code ot
			param page {query.page}
		}`,
	play: func(t *testing.T, s *stage) {
		s.wantKey(t, "users-id.7", "/users/7")
		s.wantKey(t, "v1-role-read", "/v1/role/read")
		s.wantKey(t, "ot.a.b.2", "/orgs/a/teams/b?page=2")
	},
}, {
	name: "a key takes values from anywhere in the request",
	routes: `route /from/:id {
			key from:{param.id}:{query.q}:{header.X-Zone}:{http.request.host}
		}
		route POST /find {
			key find:{body.filter.name}
		}`,
	play: func(t *testing.T, s *stage) {
		s.wantKey(t, "from:1:two:three:"+s.Host, "/from/1?q=two", "X-Zone", "three")
		s.Send(t, http.MethodPost, "/find", `{"filter":{"name":"json"}}`).Want(t, "stored")
		s.wantStored(t, "find:json")
		s.Send(t, http.MethodPost, "/find", `{"filter":{"name":12.5}}`).Want(t, "stored")
		// A purge might spell it 12.5.
		s.Send(t, http.MethodPost, "/find", `{"filter":{"name":12.50}}`).Want(t, "detail=ambiguous")
	},
}, {
	name: "a form body gives params too",
	routes: `route POST /form {
			key form:{body.name}
		}`,
	play: func(t *testing.T, s *stage) {
		for _, want := range []string{"stored", "hit"} {
			s.Send(t, http.MethodPost, "/form", "name=a+b&x=1", "Content-Type", "application/x-www-form-urlencoded").
				Want(t, want).WantJSON(t, "body", "name=a+b&x=1")
		}
		s.wantStored(t, "form:a%20b")
	},
}, {
	name: "values are escaped, and long ones hashed",
	routes: `route /text {
			key text:{query.v}
		}`,
	play: func(t *testing.T, s *stage) {
		longest := strings.Repeat("x", 128)
		for value, spelled := range map[string]string{
			"Az09._@-":    "Az09._@-",
			"a:b/c *%":    "a%3Ab%2Fc%20%2A%25",
			"é\x00\n":     "%C3%A9%00%0A",
			"{env.HOME}":  "%7Benv.HOME%7D",
			longest:       longest,
			longest + "x": sha256Hex(longest + "x"),
		} {
			s.wantKey(t, "text:"+spelled, "/text?v="+url.QueryEscape(value))
		}
	},
}, {
	name: "credentials are hashed in a key",
	routes: `scope private
		route /by-header {
			key secret:{header.Authorization}
		}
		route /by-cookie {
			key secret:{cookie.sid}
		}`,
	play: func(t *testing.T, s *stage) {
		s.wantKey(t, "secret:"+sha256Hex("Bearer abc"), "/by-header", "Authorization", "Bearer abc")
		s.wantKey(t, "secret:"+sha256Hex("xyz"), "/by-cookie", "Cookie", "sid=xyz")
	},
}, {
	name: "a final star takes the tail, even an empty one",
	routes: `route /files/*rest {
			key files[:{rest}]
		}
		route /any/*`,
	play: func(t *testing.T, s *stage) {
		s.wantKey(t, "files:a%2Fb.txt", "/files/a/b.txt")
		s.wantKey(t, "files", "/files/")
		s.wantApart(t, "/any/", "/any/a", "/any/a/b")
	},
}, {
	name: "defaults and optional parts",
	routes: `route /log {
			param limit {query.limit} default=20
			key log:{limit}[:{query.a}][:{query.b}]
		}`,
	play: func(t *testing.T, s *stage) {
		s.wantKey(t, "log:20", "/log")
		s.Get(t, "/log?limit=20").Want(t, "hit")
		s.Get(t, "/log?limit=").Want(t, "hit")
		s.wantKey(t, "log:5:x:y", "/log?b=y&a=x&limit=5")
		s.wantKey(t, "log:20:x", "/log?a=x")
		s.Get(t, "/log?b=x").Want(t, "stored").WantJSON(t, "query", "b=x") // The same key, another variant.
	},
}, {
	name: "as normalises a value",
	routes: `route /norm/:name {
			param name as=lower
			param n {query.n} as=int
			key norm:{name}:{n}
		}`,
	play: func(t *testing.T, s *stage) {
		s.wantKey(t, "norm:ann:7", "/norm/ANN?n=007")
		s.wantNeverStored(t, "detail=ambiguous", "/norm/ann?n=seven")
	},
}, {
	name: "a missing or empty param bypasses",
	routes: `route /need {
			key need:{query.id}
		}`,
	play: func(t *testing.T, s *stage) {
		s.Get(t, "/need").Want(t, "fwd=bypass", "detail=missing-param")
		s.Get(t, "/need?id=").Want(t, "fwd=bypass", "detail=missing-param")
	},
}, {
	name: "an ambiguous request reaches the backend whole",
	routes: `scope shared
		route /q {
			key q:{query.id}
		}
		route /c {
			key c:{cookie.id}
		}
		route POST /b {
			key b:{body.id}
		}`,
	play: func(t *testing.T, s *stage) {
		ambiguous := []string{"fwd=bypass", "detail=ambiguous"}
		s.Warm(t, "/q?id=1")
		s.Get(t, "/q?id=1&id=2").Want(t, ambiguous...).WantJSON(t, "query", "id=1&id=2")
		s.Get(t, "/q?id=1&%69d=2").Want(t, ambiguous...)
		s.Get(t, "/c", "Cookie", "id=1; id=2").Want(t, ambiguous...)
		s.Get(t, "/c", "Cookie", "id=1", "Cookie", "id=2").Want(t, ambiguous...)
		for _, override := range []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"} {
			s.Get(t, "/q?id=1", override, "DELETE").Want(t, ambiguous...)
		}
		for _, body := range []string{`{"id":1,"id":2}`, `{"id":1,"\u0069d":2}`, `{"id":1`, `{"id":1} {"id":2}`} {
			s.Send(t, http.MethodPost, "/b", body).Want(t, ambiguous...).WantJSON(t, "body", body)
		}
	},
}, {
	name:   "a path that is not canonical bypasses",
	routes: `route /docs/:id`,
	play: func(t *testing.T, s *stage) {
		s.Warm(t, "/docs/1")
		for _, path := range []string{
			"//docs/1",
			"/docs//1",
			"/docs/2/../1",
			"/docs/./1",
			"/docs%2F1",
			"/docs/..%2Fb",
			"/DOCS/1",
		} {
			s.Get(t, path).Want(t, "fwd=bypass", "detail=ambiguous").WantJSON(t, "path", path)
		}
	},
}, {
	name: "debug names the key",
	routes: `route /quiet
		route /loud/:id {
			key loud:{id}
			debug
		}`,
	play: func(t *testing.T, s *stage) {
		s.Warm(t, "/quiet").Want(t, "!key")
		for range 2 {
			if reply := s.Get(t, "/loud/1"); !strings.HasSuffix(reply.CacheStatus()["key"], "loud:1") {
				t.Errorf("no key in %s", reply)
			}
		}
	},
}}

var routingScenarios = []scenario{{
	name: "the first route that matches wins",
	routes: `route /top {
			code first-page
			param page {query.page} default=0
			when page=0
		}
		route /top {
			code mobile
			match {
				header X-Device phone
			}
		}
		route /top {
			code other
		}`,
	play: func(t *testing.T, s *stage) {
		s.wantKey(t, "first-page.0", "/top", "X-Device", "phone")
		s.wantKey(t, "mobile", "/top?page=1", "X-Device", "phone")
		s.wantKey(t, "other", "/top?page=1")
	},
}, {
	name: "a route takes only its methods",
	routes: `route /get
		route POST /post
		route GET|POST /both`,
	play: func(t *testing.T, s *stage) {
		for range 2 {
			s.Get(t, "/post")
			s.Get(t, "/no-route")
			s.Send(t, http.MethodOptions, "/get", nil)
			s.Send(t, http.MethodPost, "/post", `{}`)
			s.Send(t, http.MethodPost, "/both", nil)
			s.Get(t, "/both")
		}
		for call, want := range map[string]int{
			"GET /post": 2, "GET /no-route": 2, "OPTIONS /get": 2, "POST /post": 1, "POST /both": 1, "GET /both": 1,
		} {
			s.backend.WantCalls(t, call, want)
		}
	},
}, {
	name: "with no routes every URL is one",
	play: func(t *testing.T, s *stage) {
		s.wantApart(t, "/", "/a", "/a/", "/a?x=1", "/a/b")
		s.Send(t, http.MethodPut, "/a", nil)
		s.peer.Get(t, "/a").WantVersion(t, 2)
		s.peer.Get(t, "/a/b").Want(t, "hit")
	},
}, {
	name: "a route's line replaces the default, and off clears it",
	routes: `browser_cache private
		route /inherits
		route /replaces {
			ttl 1h
		}
		route /clears {
			browser_cache off
		}`,
	play: func(t *testing.T, s *stage) {
		s.Warm(t, "/inherits").WantHeader(t, "Cache-Control", "private, max-age=600")
		s.Warm(t, "/replaces").WantHeader(t, "Cache-Control", "private, max-age=3600")
		s.Warm(t, "/clears").WantHeader(t, "Cache-Control", "")
	},
}, {
	name: "patterns see the path after rewrites",
	site: `uri strip_prefix /v2`,
	routes: `route /moved/:id {
			key moved:{id}
		}`,
	play: func(t *testing.T, s *stage) {
		s.wantApart(t, "/moved/1", "/v2/moved/1")
		s.wantStored(t, "moved:1")
		s.Send(t, http.MethodPut, "/v2/moved/1", nil)
		s.Get(t, "/moved/1").WantVersion(t, 2)
	},
}}

func TestPrefixIsAnyTextOrNone(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	backend := rig.StartBackend(t)
	for _, prefix := range []string{"shop/", ""} {
		node := rig.StartNode(t, rig.Site{
			Store:     server,
			Backend:   backend,
			Options:   fmt.Sprintf("%s\nprefix %q", patientTimeout, prefix),
			Directive: itemRoute,
		})
		wantReadThrough(t, node, node, "/items/1")
		if len(server.Keys(t, prefix+"item:1")) != 1 || len(server.Keys(t, "cache:*")) != 0 {
			t.Errorf("with prefix %q the keys are %q", prefix, server.Keys(t, "*"))
		}
	}
}
