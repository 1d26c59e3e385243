package operate

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const catchAll = "ttl 1h\nscope private\npurge_on any\nroute /*\n"

func TestASpotCheckTakesADeployToEachNode(t *testing.T) {
	t.Parallel()
	s := start(t, 2, "route /other {\nverify off\n}\n"+catchAll)
	s.first.Warm(t, "/other")
	s.last.WarmMemory(t, "/other")
	s.first.Get(t, "/news").Want(t, "stored")

	deployed := s.backend.Version.Add(1)
	s.first.Get(t, "/news").Want(t, "hit")
	s.last.AwaitVersion(t, deployed, "/other")
	s.first.AwaitVersion(t, deployed, "/news")
	status(t, s.first).WantJSON(t, "routes.1.purges.triggers.0.name", "spot check")
}

func TestAVolatilePathBypassesUntilItsSuggestedLineIsAdded(t *testing.T) {
	t.Parallel()
	s := start(t, 1, catchAll)
	var serial atomic.Int64
	s.backend.Handle("/stats/7", func(w http.ResponseWriter, r *http.Request) {
		rig.Respond(http.StatusOK, map[string]any{"count": 1, "meta": map[string]any{"took": serial.Add(1)}})(w, r)
	})
	s.first.GetUntil(t, "detail=volatile", "/stats/7")
	s.first.Get(t, "/stats/8").Want(t, "detail=volatile")
	s.first.Warm(t, "/news")

	const line = "verify auto ignore meta.took"
	rig.WantText(t, run(t, s.first, 0, "status").Stdout, "volatile /stats/:id differs in meta.took", line)

	s.site.Directive = catchAll + "debug"
	s.first.Reload(t, s.site)
	s.first.Get(t, "/stats/7").Want(t, "detail=volatile")

	s.site.Directive = catchAll + line
	s.first.Reload(t, s.site)
	s.first.Warm(t, "/stats/7")
	status(t, s.first).WantJSON(t, "routes.0.volatile", "")
}

func TestACatchAllLeavesHealthChecksJobsAndShortLivesToTheBackend(t *testing.T) {
	t.Parallel()
	s := start(t, 1, "route /metrics/:name\nroute /kept/* {\nforce max-age\n}\n"+catchAll)
	for _, path := range []string{"/health", "/api/HealthZ/", "/actuator/health/db", "/%75p"} {
		s.first.Get(t, path).Want(t, "fwd=bypass", "detail=health")
	}
	s.first.Warm(t, "/metrics/sales")
	s.first.Warm(t, "/healthy-recipes")

	s.backend.Handle("/jobs/1", s.backend.EchoWith("Retry-After", "1"))
	s.first.Get(t, "/jobs/1").Want(t, "detail=retry-after")

	for path, wantShort := range map[string]bool{"/posts": true, "/kept/posts": false, "/metrics/posts": false} {
		s.backend.Handle(path, s.backend.EchoWith("Cache-Control", "max-age=99"))
		ttl := s.first.Warm(t, path).CacheStatus()["ttl"]
		rig.WantEqual(t, path+" has the ttl "+ttl, len(ttl) <= len("99"), wantShort)
	}
}

func TestARefusedSpotCheckEndsOnlyThatUsersEntries(t *testing.T) {
	t.Parallel()
	s := start(t, 2, "route /profile\n"+catchAll)
	ann := []string{"Authorization", "Bearer ann"}
	bob := []string{"Authorization", "Bearer bob"}
	s.last.WarmMemory(t, "/profile", ann...)
	s.last.WarmMemory(t, "/profile", bob...)
	s.first.Get(t, "/inbox", bob...).Want(t, "stored")
	s.first.Get(t, "/inbox", ann...).Want(t, "stored")

	s.backend.Handle("/inbox", rig.Respond(http.StatusForbidden, "suspended"))
	s.first.AwaitStatus(t, http.StatusForbidden, "/inbox", ann...)
	s.last.GetUntil(t, "stored", "/profile", ann...)
	s.last.Get(t, "/profile", bob...).Want(t, "hit")
	s.last.Get(t, "/inbox", bob...).Want(t, "hit")
}
