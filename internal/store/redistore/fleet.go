package redistore

import (
	"context"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store/fleet"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/outbox"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// Purge implements store.Store.
func (s *Store) Purge(purge *invalidate.Purge) error {
	if purge.Credentials {
		return s.purgeCredentials(purge)
	}
	return s.fleet.Purge(s.withoutUnreadRows(purge).WithFewRows())
}

// AwaitWritesTo implements store.WriteTracker.
func (s *Store) AwaitWritesTo(ctx context.Context, key string, marks ...[]string) error {
	return s.fleet.AwaitWritesTo(ctx, key, marks...)
}

// Clock implements store.Store: it is Redis's.
func (s *Store) Clock(now time.Time) time.Time { return s.fleet.Clock(now) }

// Outbox holds what this node could not bring to Redis yet.
func (s *Store) Outbox() *outbox.Outbox { return s.fleet.Outbox() }

// Adopt tells the fleet of the config that this node now runs.
func (s *Store) Adopt(config fleet.Config) { s.fleet.Adopt(config) }

// KnowsFences implements store.Fencer.
func (s *Store) KnowsFences(now time.Time) bool { return s.fleet.Trusted(now) }

// Fencing implements store.Fencer.
func (s *Store) Fencing() bool { return s.fleet.Fences().Fencing() }

// Standing implements store.Fencer.
func (s *Store) Standing() []*invalidate.Purge { return s.fleet.Fences().Standing() }

// Fenced implements store.Fencer.
func (s *Store) Fenced(key string, marks ...[]string) bool {
	return s.fleet.Fences().Fenced(key, marks...)
}
