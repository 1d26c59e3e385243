package operate

import (
	"slices"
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
	server := rig.StartRedis(t)
	site := rig.Site{Directive: directive}.Using(t, server)
	s := &system{site: site, backend: site.Backend, redis: server}
	s.first = rig.StartNode(t, site)
	s.last = s.first
	if nodes > 1 {
		s.last = rig.StartNode(t, site)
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
