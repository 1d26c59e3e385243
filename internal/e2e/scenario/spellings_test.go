package scenario

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestSpellings(t *testing.T) {
	t.Parallel()
	onRedis(t, 1, "").play(t, spellingScenarios)
}

const (
	urlencodedForm = "application/x-www-form-urlencoded"
	multipartForm  = "multipart/form-data; boundary=b"
)

func onePart(name, value string) string {
	return "--b\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + value + "\r\n--b--\r\n"
}

func gzippedZeros(t *testing.T, count int) []byte {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write([]byte("[" + strings.Repeat("0,", count-1) + "0]")); err != nil || w.Close() != nil {
		t.Fatal("the body cannot be compressed")
	}
	return packed.Bytes()
}

var spellingScenarios = []scenario{{
	name: "_method fires the rules of its method",
	routes: `max_body 1KiB
		route /list {
			purge_on PUT|DELETE /list/:id
		}`,
	play: func(t *testing.T, s *stage) {
		s.Warm(t, "/list")
		for _, c := range []struct{ query, contentType, body, want string }{
			{"", urlencodedForm, "a=1", "hit"},
			{"", urlencodedForm, "_method=patch", "hit"},
			{"", "image/png", strings.Repeat("x", 2000), "hit"},
			{"", urlencodedForm, "a=1&_method=delete", "stored"},
			{"", multipartForm, onePart("_method", "PUT"), "stored"},
			{"", multipartForm, onePart("file", strings.Repeat("x", 2000)), "stored"},
			{"?_method=Put", "application/json", "{}", "stored"},
		} {
			s.Send(t, http.MethodPost, "/list/1"+c.query, c.body, "Content-Type", c.contentType).
				WantJSON(t, "body", c.body)
			s.Get(t, "/list").Want(t, c.want)
		}
	},
}, {
	name:   "a POST on a route that carries _method is a write",
	routes: `route GET|POST /items/:id`,
	play: func(t *testing.T, s *stage) {
		for range 2 {
			s.Get(t, "/items/1").Want(t, "stored")
			s.Send(t, http.MethodPost, "/items/1", "_method=DELETE", "Content-Type", urlencodedForm).
				Want(t, "fwd=bypass", "detail=ambiguous")
		}
	},
}, {
	name: "a wide rule leaves the implied purge",
	routes: `route /users/:id {
			purge_on PUT /* id=me
		}`,
	play: func(t *testing.T, s *stage) {
		s.Warm(t, "/users/7")
		s.Send(t, http.MethodPut, "/users/7", nil)
		s.Get(t, "/users/7").Want(t, "stored")
	},
}, {
	name: "an id with an encoded slash hits and is purged",
	routes: `route /pkg/:id/*
		route POST /find/:id {
			purge_on POST /find/:id/reindex
		}`,
	play: func(t *testing.T, s *stage) {
		s.wantApart(t, "/pkg/@kit%2fcore/readme", "/pkg/@kit/core/readme")
		s.Send(t, http.MethodPut, "/pkg/@kit%2Fcore", nil)
		s.Get(t, "/pkg/@kit%2fcore/readme").Want(t, "stored").WantJSON(t, "path", "/pkg/@kit%2fcore/readme")
		s.wantNeverStored(t, "detail=ambiguous", "/pkg/a/b%2Fc")
		for _, want := range []string{"stored", "hit"} {
			s.Send(t, http.MethodPost, "/find/a%2Fb", "{}").Want(t, want)
		}
		s.Send(t, http.MethodPost, "/find/a%2Freindex", "{}").Want(t, "fwd=bypass", "detail=ambiguous")
	},
}, {
	name: "an encoded slash gets past no gate",
	routes: `scope shared
		gate admin /admin/* {
			check /check
		}
		gate owner /own/:id/* {
			check /owns/{id}
		}
		route /:a/:b`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("GET /check", rig.Respond(http.StatusForbidden, nil))
		s.Get(t, "/admin%2Fusers/7").WantStatus(t, http.StatusForbidden)
		s.Get(t, "/own/mine%2Fyours").WantStatus(t, http.StatusBadRequest)
	},
}, {
	name:   "order counts where a backend can see it",
	routes: `route GET|POST /list`,
	play: func(t *testing.T, s *stage) {
		s.wantApart(t, "/list?order[a]=1&order[b]=1&page=2", "/list?order[b]=1&order[a]=1&page=2")
		s.Get(t, "/list?page=2&order[a]=1&order[b]=1").Want(t, "hit")
		s.Send(t, http.MethodPost, "/list", `{"page":2,"sort":{"a":1,"b":1}}`).Want(t, "stored")
		s.Send(t, http.MethodPost, "/list", `{"page":2,"sort":{"b":1,"a":1}}`).Want(t, "stored")
		s.Send(t, http.MethodPost, "/list", `{"sort":{"a":1,"b":1},"page":2}`).Want(t, "hit")
	},
}, {
	name:   "a body that nothing reads is not decoded",
	routes: `route GET|POST /list`,
	play: func(t *testing.T, s *stage) {
		vast := gzippedZeros(t, 200_000)
		s.Send(t, http.MethodPost, "/list", vast, "Content-Encoding", "gzip").Want(t, "detail=too-large")
		for _, want := range []string{"stored", "hit"} {
			s.Send(t, http.MethodGet, "/list", vast, "Content-Encoding", "gzip").Want(t, want)
			s.Send(t, http.MethodGet, "/list", "no gzip", "Content-Encoding", "gzip").Want(t, want)
		}
	},
}}
