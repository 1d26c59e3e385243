package operate

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const routes = `ttl 10m
route /items/:id {
	code item
	key item:{id}
	group shelf:{id}
	purge_on event ItemChanged id={event.id}
}
route /other`

// system is a backend, a Redis and some nodes.
type system struct {
	site    rig.Site
	backend *rig.Backend
	redis   *rig.Redis
	// first and last are the same node if there is but one.
	first, last *rig.Node
}

func start(t *testing.T, nodes int, directive string) *system {
	t.Helper()
	s := &system{backend: rig.StartBackend(t), redis: rig.StartRedis(t)}
	s.site = rig.Site{Store: s.redis, Backend: s.backend, Options: "timeout 10s", Directive: directive}
	s.first = rig.StartNode(t, s.site)
	if s.last = s.first; nodes > 1 {
		s.last = rig.StartNode(t, s.site)
	}
	return s
}

// wantPurged warms some paths on the last node, acts, and checks which of them are then fetched again.
func (s *system) wantPurged(t *testing.T, act func(), want ...string) {
	t.Helper()
	paths := []string{"/items/1", "/items/2", "/other"}
	for _, path := range paths {
		s.last.WarmMemory(t, path)
	}
	version := s.backend.Version.Add(1)
	act()
	fresh := slices.DeleteFunc(paths, func(path string) bool { return s.last.Get(t, path).Version() != version })
	if !slices.Equal(fresh, want) {
		t.Errorf("purged %q, want %q", fresh, want)
	}
}

// metric reads one series, named without caddy_redis_cache_. One that is absent is 0.
func metric(t *testing.T, node *rig.Node, series string) float64 {
	t.Helper()
	_, rest, _ := strings.Cut(node.Admin.Get(t, "/metrics").Body, "\ncaddy_redis_cache_"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseFloat(text, 64)
	return value
}

func awaitMetric(t *testing.T, node *rig.Node, series string, want float64) {
	t.Helper()
	rig.Eventually(t, series, func() bool { return metric(t, node, series) == want })
}

// wantText checks for each part, with runs of spaces as one.
func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
