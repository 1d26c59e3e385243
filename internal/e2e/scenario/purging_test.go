package scenario

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestPurging(t *testing.T) {
	everywhere(t, ruleScenarios, outcomeScenarios, groupScenarios)
}

// A shelf is a set of cached paths, for checking which of them a write purges.
type shelf struct {
	*stage
	paths []string
}

func (s *stage) shelf(paths ...string) shelf { return shelf{s, paths} }

// write is a request to the first node.
type write struct {
	method, target string
	body           any
	header         []string
}

// wantPurged caches every path on the peer and changes the data. After the
// write, the peer's very next read must be new for these paths and no others.
func (s shelf) wantPurged(t *testing.T, w write, purged ...string) {
	t.Helper()
	held := map[string]int64{}
	for _, path := range s.paths {
		held[path] = s.peer.Warm(t, path).Version()
	}
	s.backend.Version.Add(1)
	s.Send(t, w.method, w.target, w.body, w.header...)
	for _, path := range s.paths {
		reply := s.peer.Get(t, path)
		if got, want := reply.Version() != held[path], slices.Contains(purged, path); got != want {
			t.Errorf("after %.200s: purged is %t, want %t, for %s", fmt.Sprint(w), got, want, reply)
		}
	}
}

func gzipped(t *testing.T, text string) []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write([]byte(text)); err != nil || packer.Close() != nil {
		t.Error("cannot compress", err)
	}
	return packed.Bytes()
}

var ruleScenarios = []scenario{{
	name:   "an unsafe request to a route's own path purges all its variants",
	routes: `route /own/:id`,
	play: func(t *testing.T, s *stage) {
		shelf := s.shelf("/own/1", "/own/1?page=2", "/own/10")
		for _, method := range []string{"PUT", "PATCH", "POST", "DELETE", "MOVE"} {
			shelf.wantPurged(t, write{method: method, target: "/own/1"}, "/own/1", "/own/1?page=2")
		}
		shelf.wantPurged(t, write{method: "OPTIONS", target: "/own/1"})
		shelf.wantPurged(t, write{method: "PUT", target: "/own/1/other"})
	},
}, {
	name: "a rule on the route's own path replaces that, and a POST route is a read",
	routes: `route /ruled/:id {
			purge_on PUT /ruled/:other id=2
		}
		route POST /ruled/:id {
			code read-by-post
		}`,
	play: func(t *testing.T, s *stage) {
		shelf := s.shelf("/ruled/1", "/ruled/2")
		shelf.wantPurged(t, write{method: "PUT", target: "/ruled/1"}, "/ruled/2")
		shelf.wantPurged(t, write{method: "DELETE", target: "/ruled/1"}, "/ruled/1")
		shelf.wantPurged(t, write{method: "POST", target: "/ruled/1"})
	},
}, {
	name: "rules match paths generously",
	routes: `route /raffles/:id {
			purge_on POST|PATCH /raffles/:id/tickets
		}`,
	play: func(t *testing.T, s *stage) {
		shelf := s.shelf("/raffles/Ab", "/raffles/2")
		for _, target := range []string{
			"/raffles/Ab/tickets", "/RAFFLES/Ab/Tickets", "/raffles/Ab/tickets/", "//raffles/2/../Ab/./tickets",
			"/raffles/%41b/t%69ckets", "/raffles/Ab/tickets?x=1", "/Raffles/Ab/",
		} {
			shelf.wantPurged(t, write{method: "PATCH", target: target}, "/raffles/Ab")
		}
		shelf.wantPurged(t, write{method: "PUT", target: "/raffles/Ab/tickets"})
	},
}, {
	name: "a rule binds from the request",
	routes: `route /buyers/:name {
			param name as=lower
			purge_on POST /by-body name={body.buyer.name}
			purge_on POST /by-form name={body.name}
			purge_on POST /by-query name={query.name}
			purge_on POST /by-header name={header.X-Name}
			purge_on POST /by-path/:who name={who}
			purge_on POST /by-literal name=Ann
		}`,
	play: func(t *testing.T, s *stage) {
		shelf := s.shelf("/buyers/ann", "/buyers/ANN", "/buyers/bob", "/buyers/7")
		for _, w := range []write{
			{"POST", "/by-body", `{"buyer":{"name":"aNN"}}`, nil},
			{"POST", "/by-form", "name=ann", []string{"Content-Type", "application/x-www-form-urlencoded"}},
			{"POST", "/by-query?name=ann", nil, nil},
			{"POST", "/by-header", nil, []string{"X-Name", "ann"}},
			{"POST", "/by-path/ann", nil, nil},
			{"POST", "/by-literal", nil, nil},
		} {
			shelf.wantPurged(t, w, "/buyers/ann", "/buyers/ANN")
		}
		shelf.wantPurged(t, write{"POST", "/by-body", `{"buyer":{"name":["bob",7]}}`, nil}, "/buyers/bob", "/buyers/7")
		if got := s.backend.Received("POST /by-form")[0].Content; got != "name=ann" {
			t.Errorf("the backend got the body %q", got)
		}
	},
}, {
	name: "a rule binds from the response, compressed or not",
	routes: `route /made/:id {
			purge_on POST /make id={response.made.id}
			purge_on PUT /make id={response_header.X-Id}
		}`,
	play: func(t *testing.T, s *stage) {
		const answer = `{"made":{"id":1}}`
		shelf := s.shelf("/made/1", "/made/2")
		s.backend.Handle("/make", rig.Respond(http.StatusCreated, answer, "X-Id", "2"))
		shelf.wantPurged(t, write{method: "POST", target: "/make"}, "/made/1")
		shelf.wantPurged(t, write{method: "PUT", target: "/make"}, "/made/2")
		s.Send(t, "POST", "/make", nil).WantStatus(t, http.StatusCreated).WantBody(t, answer).WantHeader(t, "X-Id", "2")

		s.backend.Handle("/make", rig.Respond(http.StatusCreated, gzipped(t, answer), "Content-Encoding", "gzip"))
		shelf.wantPurged(t, write{"POST", "/make", nil, []string{"Accept-Encoding", "gzip"}}, "/made/1")
		s.Send(t, "POST", "/make", nil, "Accept-Encoding", "gzip").WantBody(t, string(gzipped(t, answer)))
	},
}, {
	name: "a param without one clear value means any",
	routes: `route /plans/:class/:day {
			max_body 200KiB
			purge_on PUT /classes/:class
			purge_on PUT /days/:day
			purge_on PUT /star/:class/:day day=*
			purge_on PUT /lessons/:class day={body.day}
			purge_on PUT /everything
		}
		route /unrelated`,
	play: func(t *testing.T, s *stage) {
		shelf := s.shelf("/plans/a/1", "/plans/a/2", "/plans/b/1", "/unrelated")
		classA := shelf.paths[:2]
		shelf.wantPurged(t, write{method: "PUT", target: "/classes/a"}, classA...)
		shelf.wantPurged(t, write{method: "PUT", target: "/days/1"}, "/plans/a/1", "/plans/b/1")
		shelf.wantPurged(t, write{method: "PUT", target: "/star/a/1"}, classA...)
		shelf.wantPurged(t, write{method: "PUT", target: "/everything"}, shelf.paths[:3]...)
		shelf.wantPurged(t, write{"PUT", "/lessons/a", `{"day":1}`, nil}, "/plans/a/1")

		var manyDays []int
		for day := range 20_000 {
			manyDays = append(manyDays, 3+day)
		}
		for _, body := range []any{
			`{}`, `{"day":""}`, `{"day":null}`, `{"day":3,"day":4}`, `{"day":3`, `{"day":{"n":3}}`,
			map[string]any{"day": manyDays}, map[string]any{"day": 3, "padding": strings.Repeat("x", 5<<20)},
		} {
			shelf.wantPurged(t, write{"PUT", "/lessons/a", body, nil}, classA...)
		}
	},
}, {
	name: "params outside the key play no part, and optional ones widen",
	routes: `route /lists/:owner/:page {
			key lists:{owner}[:{query.tag}]
			purge_on PUT /owners/:owner/:page
			purge_on PUT /tags/:owner/:tag
		}`,
	play: func(t *testing.T, s *stage) {
		shelf := s.shelf("/lists/a/1?tag=x", "/lists/a/2?tag=x", "/lists/a/1?tag=y", "/lists/b/1")
		shelf.wantPurged(t, write{method: "PUT", target: "/tags/a/x"}, shelf.paths[:2]...)
		shelf.paths = append([]string{"/lists/a/1"}, shelf.paths...)
		shelf.wantPurged(t, write{method: "PUT", target: "/owners/a/1"}, shelf.paths[:4]...)
	},
}, {
	name: "a long or odd value is spelled alike by reads and purges",
	routes: `route /odd {
			key odd:{query.id}
			purge_on POST /change id={body.id}
		}`,
	play: func(t *testing.T, s *stage) {
		long := strings.Repeat("y", 200)
		shelf := s.shelf("/odd?id="+long, "/odd?id=%C3%A9+%7D", "/odd?id=*")
		for i, id := range []string{long, `\u00e9 }`, "*"} {
			shelf.wantPurged(t, write{"POST", "/change", `{"id":"` + id + `"}`, nil}, shelf.paths[i])
		}
	},
}}
