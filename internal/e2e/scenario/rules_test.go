package scenario

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestRulesOutsideTheRoutes(t *testing.T) {
	everywhere(t, outsideScenarios, responseParamScenarios, lateCommitScenarios)
}

const repos = "route /repos/:repo\nroute /repos/:repo/issues\nroute /news\n"

var repoReads = []string{"/repos/a", "/repos/a/issues", "/repos/b", "/news"}

func post(target string, body any, header ...string) write {
	return write{method: http.MethodPost, target: target, body: body, header: header}
}

var outsideScenarios = []scenario{
	{
		name:   "further lines narrow the fall-back",
		routes: "purge_on any\npurge_on any /repos/:repo/*\nharmless POST /markdown\n" + repos,
		play: func(t *testing.T, s *stage) {
			shelf := s.shelf(repoReads...)
			shelf.wantPurged(t, post("/users", nil), repoReads...)
			shelf.wantPurged(t, write{method: "BAN", target: "/users"}, repoReads...)
			shelf.wantPurged(t, post("/repos/A/labels", nil), "/repos/a", "/repos/a/issues", "/news")
			shelf.wantPurged(t, post("/markdown", nil))
			shelf.wantPurged(t, post("/markdown/../users", nil), repoReads...)
			shelf.wantPurged(t, post("/repos/a/../../users", nil), repoReads...)
			shelf.wantPurged(t, post("/markdown", "_method=DELETE", "Content-Type", formType), repoReads...)
		},
	},
	{
		name: "a route's own rule spares it, for that write alone",
		routes: "purge_on any\nroute /repos/:repo {\npurge_on POST /star/:repo\n}\n" +
			"route /repos/:repo/issues\nroute /news {\npurge_on off\n}",
		play: func(t *testing.T, s *stage) {
			shelf := s.shelf(repoReads...)
			for range 2 {
				shelf.wantPurged(t, post("/star/b", nil), "/repos/a/issues", "/repos/b")
			}
			shelf.wantPurged(t, post("/repos/b", nil), repoReads[:3]...)
		},
	},
	{
		name:   "a rule that names nothing silences nothing",
		routes: "purge_on any\nroute /users/:id {\npurge_on POST /teams id={body.members.*.id}\n}",
		play: func(t *testing.T, s *stage) {
			shelf := s.shelf("/users/1", "/users/2")
			asJSON := []string{"Content-Type", "application/json"}
			shelf.wantPurged(t, post("/teams", `{"members":[{"id":1}]}`, asJSON...), "/users/1")
			shelf.wantPurged(t, post("/teams", `{"members":[]}`, asJSON...), "/users/1", "/users/2")
		},
	},
	{
		name:   "a rule that does not fire leaves the implied purge",
		routes: "route /docs/:id {\npurge_on PUT /docs/:id id={body.ids.*}\n}",
		play: func(t *testing.T, s *stage) {
			shelf := s.shelf("/docs/1", "/docs/2")
			put := write{method: http.MethodPut, target: "/docs/1", body: map[string][]int{"ids": {}}}
			shelf.wantPurged(t, put, "/docs/1")
		},
	},
	{
		name:   "a directive without routes",
		routes: "purge_on any\nverify off\nharmless any /socket.io/*",
		play: func(t *testing.T, s *stage) {
			shelf := s.shelf("/a", "/b?c=d")
			shelf.wantPurged(t, post("/socket.io/?EIO=4", nil))
			shelf.wantPurged(t, post("/else", nil), "/a", "/b?c=d")
		},
	},
	{
		name:   "a route that ends in a star has a key for each path",
		routes: "purge_on any\nverify off\nharmless POST /files/*\nroute /files/*",
		play: func(t *testing.T, s *stage) {
			s.shelf("/files/a", "/files/a?page=2", "/files/b").
				wantPurged(t, post("/files/a", nil), "/files/a", "/files/a?page=2")
		},
	},
	{
		name:   "a stranger's failure fires no fall-back",
		routes: "purge_on any\n" + repos,
		play: func(t *testing.T, s *stage) {
			shelf := s.shelf(repoReads...)
			for _, status := range []int{http.StatusTemporaryRedirect, http.StatusNotFound, http.StatusBadGateway} {
				s.backend.Handle("POST /login", rig.Respond(status, nil))
				shelf.wantPurged(t, post("/login", nil))
			}
			s.backend.Handle("POST /login", rig.Respond(http.StatusTemporaryRedirect, nil))
			shelf.wantPurged(t, post("/login", nil, "Authorization", "Bearer a"), repoReads...)
		},
	},
	{
		name:   "a star binds each element",
		routes: "purge_on POST /teams repo={body.repos.*.name}\nroute /repos/:repo",
		play: func(t *testing.T, s *stage) {
			s.shelf("/repos/a", "/repos/b", "/repos/c").
				wantPurged(t, post("/teams", `{"repos":[{"name":"a"},{"name":"c"}]}`), "/repos/a", "/repos/c")
		},
	},
	{
		name:   "a gate takes the fall-back",
		routes: "purge_on any\ngate who /news {\ncheck /check\nttl 1h\n}\nroute /news",
		play: func(t *testing.T, s *stage) {
			s.peer.Warm(t, "/news")
			s.backend.Handle("/check", rig.Respond(http.StatusForbidden, nil))
			s.peer.Get(t, "/news").WantStatus(t, http.StatusOK)
			s.Send(t, http.MethodPost, "/ban", nil)
			s.peer.Get(t, "/news").WantStatus(t, http.StatusForbidden)
		},
	},
}

const formType = "application/x-www-form-urlencoded"

func serveShelves(s *stage) (paths []string) {
	for path, books := range map[string]string{
		"/shelves/a":     `[{"id":1},{"id":2}]`,
		"/shelves/b":     `[{"id":2},{"id":3}]`,
		"/shelves/empty": `[]`,
	} {
		paths = append(paths, path)
		s.backend.Handle(path, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"v":%d,"books":%s}`, s.backend.Version.Load(), books)
		})
	}
	return paths
}

func playShelves(t *testing.T, s *stage) {
	paths := serveShelves(s)
	shelf := s.shelf(paths...)
	shelf.wantPurged(t, post("/books/1", nil), "/shelves/a", "/shelves/empty")
	shelf.wantPurged(t, post("/books/2", nil), paths...)
	shelf.wantPurged(t, post("/books/9", nil), "/shelves/empty")

	s.Send(t, http.MethodPost, "/books/1", nil)
	finish := beginSlowRead(t, s.peer, s.backend, "/shelves/a")
	version := s.backend.Version.Add(1)
	s.Send(t, http.MethodPost, "/books/1", nil)
	finish().Want(t, "!stored")
	s.peer.Get(t, "/shelves/a").WantVersion(t, version)
}

var responseParamScenarios = []scenario{
	{
		name:   "a route's rule binds a param from the response",
		routes: "route /shelves/:name {\nparam book {response.books.*.id}\npurge_on POST /books/:book\n}",
		play:   playShelves,
	},
	{
		name:   "so does a rule from outside",
		routes: "purge_on POST /books/:book\nroute /shelves/:name {\nparam book {response.books.*.id}\n}",
		play:   playShelves,
	},
	{
		name: "the rule's other params must agree",
		routes: "route /shelves/:name {\nparam book {response.books.*.id}\n" +
			"purge_on POST /move/:book name={body.to}\n}",
		play: func(t *testing.T, s *stage) {
			shelf := s.shelf(serveShelves(s)...)
			shelf.wantPurged(t, post("/move/2", `{"to":"b"}`), "/shelves/b")
			shelf.wantPurged(t, post("/move/1", `{"to":"b"}`))
			shelf.wantPurged(t, post("/move/1", `{}`), "/shelves/a", "/shelves/empty")
		},
	},
}

var lateCommitScenarios = []scenario{
	{
		name:   "a write that commits after its answer",
		routes: "route /late/:id",
		play: func(t *testing.T, s *stage) {
			for _, status := range []int{http.StatusAccepted, http.StatusGatewayTimeout} {
				path := fmt.Sprint("/late/", status)
				s.backend.Handle("POST "+path, rig.Respond(status, nil))
				s.Send(t, http.MethodPost, path, nil)
				s.peer.Get(t, path)
				version := s.backend.Version.Add(1)
				isNew := func() bool { return s.peer.Get(t, path).Version() == version }
				rig.Eventually(t, "the purge is repeated", isNew)
			}
		},
	},
	{
		name:   "a refusal purges the groups that it names",
		routes: "route /grouped {\ngroup carts\n}",
		play: func(t *testing.T, s *stage) {
			s.backend.Handle("POST /pay", rig.Respond(http.StatusConflict, nil, "Cache-Group-Invalidation", `"carts"`))
			s.shelf("/grouped").wantPurged(t, post("/pay", nil), "/grouped")
		},
	},
	{
		name:   "a Location with the default port",
		ttl:    "origin",
		routes: "route /made/:id",
		play: func(t *testing.T, s *stage) {
			s.backend.Handle("GET /made/1", s.backend.EchoWith("Cache-Control", "max-age=600"))
			for port, purged := range map[string][]string{":80": {"/made/1"}, ":443": {"/made/1"}, ":81": nil} {
				location := "http://" + s.Host + port + "/made/1"
				s.backend.Handle("POST /make", rig.Respond(http.StatusCreated, nil, "Location", location))
				s.shelf("/made/1").wantPurged(t, post("/make", nil), purged...)
			}
		},
	},
	{
		name:   "patterns see the path that the client sent",
		site:   "rewrite * /index.php",
		routes: "paths original\npurge_on POST /sent/:id/edit\nroute /sent/:id\nroute /*",
		play: func(t *testing.T, s *stage) {
			s.shelf("/sent/1", "/sent/2", "/other").wantPurged(t, post("/sent/1/edit", nil), "/sent/1", "/other")
		},
	},
}

// The entries of one config must not outlive the writes under another, or a rollback would serve them.
func TestARollbackServesNothingOld(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]rig.Store{"in process": nil, "Redis": rig.StartRedis(t)} {
		t.Run(name, func(t *testing.T) {
			wide := rig.Site{Store: store, Backend: rig.StartBackend(t), Options: patientTimeout}
			wide.Directive = "ttl 1h\npurge_on any\n" + repos
			narrow := wide
			narrow.Directive += "purge_on any /repos/:repo/*"
			node := rig.StartNode(t, wide)
			node.WarmMemory(t, "/repos/a/issues")
			node.Reload(t, narrow)
			version := node.Send(t, http.MethodPut, "/repos/a/labels", nil).Version()
			node.Reload(t, wide)
			node.Get(t, "/repos/a/issues").WantVersion(t, version)
		})
	}
}

// Caddy makes a handler for each port of a site.
func TestRulesReachASitesOtherPort(t *testing.T) {
	t.Parallel()
	second := rig.NewClient(t, rig.FreeAddr())
	_, port, _ := net.SplitHostPort(second.Addr)
	site := rig.Site{Store: rig.StartRedis(t), Backend: rig.StartBackend(t), Options: patientTimeout}
	site.Directive = "ttl 1h\npurge_on any\n" + repos
	first := rig.StartNode(t, rig.Caddyfile(strings.Replace(site.Text(), ":$PORT {", ":$PORT, :"+port+" {", 1)))
	second.WarmMemory(t, "/news")
	version := first.Send(t, http.MethodPost, "/users", nil).Version()
	second.Get(t, "/news").WantVersion(t, version)
}
