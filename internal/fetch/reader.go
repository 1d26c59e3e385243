// Package fetch is the read-through: find an entry, wait for the fill in
// progress, or fetch from the backend and store.
package fetch

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// Store is what a read needs of a store.Store.
type Store interface {
	Peek(key string, variant keys.Variant, now time.Time) *store.Entry
	Lookup(slot *store.Slot, maxAge time.Duration) (store.Found, error)
	Await(ctx context.Context, slot *store.Slot, fill string) store.FillEnd
	Clock(now time.Time) time.Time
}

// Settings are what the config says of one route's or gate's reads.
type Settings struct {
	Code    string
	Rules   policy.Rules
	MaxBody int64
	Strip   keys.Globs // in lower case
	Encode  []string
	// GroupHeaders are those of groups_from, in canonical case.
	GroupHeaders []string
	// Readers gives the name in the marks of its read sets, which is final only once Caddy has placed the directive.
	// It is nil without purge_on reads.
	Readers func() string
	// NeverEncode keeps a response plain even if its backend would have compressed it.
	NeverEncode bool
	BodyOnly    bool // for a gate: no header is stored, and Vary is ignored
}

// Environment is what a node gives to all its readers.
type Environment struct {
	Store      Store
	Now        func() time.Time
	Telemetry  *telemetry.Telemetry
	Background *background.Group
	// Schema gives a value that changes after DDL. It is empty while the feed is down.
	Schema func() string
}

// Reader is how one route or gate reads through the cache.
type Reader struct {
	Settings
	Environment

	fillSeconds prometheus.Observer
	changes     *telemetry.Changes
	queues      queues
	refreshes   atomic.Int64 // running in the background
}

// NewReader makes a Reader.
func NewReader(settings Settings, environment Environment) *Reader {
	return &Reader{
		Settings:    settings,
		Environment: environment,
		fillSeconds: environment.Telemetry.FillSeconds.WithLabelValues(settings.Code),
		changes:     environment.Telemetry.Changes(settings.Code),
	}
}
