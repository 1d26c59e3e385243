package operate

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func status(t *testing.T, node *rig.Node) *rig.Reply {
	t.Helper()
	return node.Admin.Get(t, "/redis-cache/status")
}

func TestStatusSuggestsAHarmlessLineThatWorks(t *testing.T) {
	t.Parallel()
	const directive = "ttl 10m\npurge_on any\nroute /news\nroute /likes/count\nroute /own {\npurge_on any\n}\n"
	s := start(t, 1, directive)
	s.backend.Handle("/news", rig.Respond(http.StatusOK, "the same"))
	s.backend.Handle("/own", rig.Respond(http.StatusOK, "the same"))
	s.backend.Handle("/likes/count", rig.Respond(http.StatusOK, "none"))
	writeAndRead := func(path string) {
		s.first.Send(t, http.MethodPost, path, nil)
		s.first.Get(t, "/likes/count")
		s.first.Get(t, "/news")
		s.first.Get(t, "/own")
	}
	for i := range 8 {
		writeAndRead(fmt.Sprintf("/tracking/%d/events/s3cret%d?token=s3cret", i, i))
	}
	s.backend.Handle("/likes/count", s.backend.Echo)
	for range 6 {
		s.backend.Version.Add(1)
		writeAndRead("/likes")
	}

	const line = "harmless POST /tracking/:id/events/:id2"
	advised := status(t, s.first).
		WantJSON(t, "routes.0.purges.triggers.0.name", "POST /tracking/:id/events/:id").
		WantJSON(t, "routes.0.purges.triggers.0.count", "8").
		WantJSON(t, "routes.0.purges.unchanged_share", "1").
		WantJSON(t, "routes.0.suggestions.#.line", `["`+line+`"]`).
		WantJSON(t, "routes.2.purges.triggers.0.count", "8").
		WantJSON(t, "routes.2.suggestions", "") // the line would not silence its own fall-back
	if strings.Contains(advised.Body, "s3cret") {
		t.Errorf("a secret is in %s", advised.Body)
	}
	rig.WantText(t, run(t, s.first, 0, "status").Stdout,
		"POST /likes (6, fall-back)", "13 after a purge, 100% unchanged", line, "likes-count changed after it")

	s.site.Directive = directive + line
	s.first.Reload(t, s.site)
	s.first.Warm(t, "/news")
	s.backend.WantCallsDuring(t, "GET /news", 0, func() { writeAndRead("/tracking/9/events/9") })
	status(t, s.first).
		WantJSON(t, "routes.0.purges.triggers.0.count", "8").
		WantJSON(t, "routes.0.suggestions", "")
}

func TestObserveSuggestsTheMissingRuleAndAFence(t *testing.T) {
	t.Parallel()
	s := start(t, 1, "observe\n"+routes)
	s.first.Get(t, "/items/1")
	s.first.Send(t, http.MethodPut, "/orders/77", nil)
	s.first.Get(t, "/items/1")
	s.first.AwaitMetric(t, different, 1)

	const line = "purge_on PUT /orders/:id2"
	status(t, s.first).
		WantJSON(t, "routes.0.differences.count", "1").
		WantJSON(t, "routes.0.differences.paths.0.name", "v").
		WantJSON(t, "routes.0.differences.writes.0.name", "PUT /orders/:id").
		WantJSON(t, "routes.0.suggestions.0.line", line)
	rig.WantText(t, s.first.Log(), `"paths":["v"]`, `"writes":["PUT /orders/:id"]`, line)

	s.first.Get(t, "/items/2")
	hold := s.backend.Hold("PUT /items/2")
	write := s.first.Begin(http.MethodPut, "/items/2", nil)
	hold.AwaitReached(t)
	s.first.Get(t, "/items/2")
	hold.Release()
	write.Reply(t)
	rig.Eventually(t, "the advice of a fence", func() bool {
		return status(t, s.first).JSON("routes.0.suggestions.1.line").Str == "fence"
	})
	rig.WantText(t, run(t, s.first, 0, "status").Stdout,
		"differences 1", "in paths v (1)", "stale during a write 1", "open PUT /items/:id (1)")
}

func TestVerifyTakesARefusalOnASharedRouteForADifference(t *testing.T) {
	t.Parallel()
	s := start(t, 1, "verify 100%\nscope shared\n"+routes)
	s.first.Get(t, "/items/1")
	s.backend.Handle("/items/1", rig.Respond(http.StatusForbidden, "private now"))
	s.first.AwaitStatus(t, http.StatusForbidden, "/items/1")
	s.first.AwaitMetric(t, different, 1)
	status(t, s.first).WantJSON(t, "routes.0.differences.statuses.0.name", "200 to 403")
}

func TestAnOpenUploadOnAnotherNodeHidesNoDifference(t *testing.T) {
	t.Parallel()
	s := start(t, 2, "verify 100%\n"+routes)
	s.first.Get(t, "/items/1")
	hold := s.backend.Hold("PUT /uploads")
	upload := s.last.Begin(http.MethodPut, "/uploads", nil)
	hold.AwaitReached(t)
	s.first.Get(t, "/items/1").WantVersion(t, 1)
	s.first.AwaitMetric(t, different, 1)
	hold.Release()
	upload.Reply(t)
}

func TestStatusSuggestsNoLineThatSilencesALogout(t *testing.T) {
	t.Parallel()
	s := start(t, 1, "ttl 10m\npurge_on any\nroute /news")
	s.backend.Handle("POST /auth/leave", rig.Respond(http.StatusOK, "", "Set-Cookie", "sid=x; Max-Age=0"))
	for range 6 {
		for _, path := range []string{"/auth/leave", "/auth/7", "/tracking"} {
			s.first.Send(t, http.MethodPost, path, nil)
			s.first.Get(t, "/news")
		}
	}
	status(t, s.first).WantJSON(t, "routes.0.suggestions.#.line", `["harmless POST /tracking"]`)
}

func TestStatusSaysHowToCacheSignedInReadsAndGraphQLQueries(t *testing.T) {
	t.Parallel()
	const directive = "ttl 10m\npurge_on any\nroute /news\nroute /inbox\n"
	s := start(t, 1, directive)
	query := map[string]string{"query": "{ menu { name } }"}
	for range 6 {
		s.first.Send(t, http.MethodPost, "/api/graphql", query).WantJSON(t, "body", `{"query":"{ menu { name } }"}`)
		s.first.Send(t, http.MethodPost, "/admin/graphql", map[string]string{"query": "mutation { save }"})
		s.first.Get(t, "/news")
		s.first.Get(t, "/inbox", "Authorization", "Bearer ann")
	}
	status(t, s.first).
		WantJSON(t, "suggestions.#.line", `["route POST /api/graphql"]`).
		WantJSON(t, "routes.0.suggestions", "").
		WantJSON(t, "routes.1.suggestions.#.line", `["scope private"]`)
	rig.WantText(t, run(t, s.first, 0, "status").Stdout, "`route POST /api/graphql`", "`scope private`")

	s.site.Directive = directive + "scope private\nroute POST /api/graphql"
	s.first.Reload(t, s.site)
	s.first.Send(t, http.MethodPost, "/api/graphql", query).Want(t, "stored")
	status(t, s.first).WantJSON(t, "suggestions", "").WantJSON(t, "routes.1.suggestions", "")
}
