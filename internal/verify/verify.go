// Package verify compares what the cache holds with what the backend says, to
// find the purge rule that is missing.
package verify

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/purger"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// The bounds of one node, over all its routes.
const (
	maxFetches       = 4
	fetchesPerSecond = 20
	maxSuspects      = 256

	// eventGrace is the time that an event has to arrive and explain a difference.
	eventGrace   = time.Second
	longestWrite = time.Minute
)

// Verifier runs comparisons in the background.
type Verifier struct {
	purger  *purger.Purger
	fetches chan struct{}
	rate    *rate.Limiter

	mu       sync.Mutex
	suspects map[keys.Variant]bool
}

// New makes a Verifier that purges what it finds wrong.
func New(purger *purger.Purger) *Verifier {
	return &Verifier{
		purger: purger, fetches: make(chan struct{}, maxFetches),
		rate: rate.NewLimiter(fetchesPerSecond, fetchesPerSecond), suspects: map[keys.Variant]bool{},
	}
}

// Terms are how one route's responses are compared.
type Terms struct {
	Ignore keys.Globs
	// Shared routes answer clients whom the backend would refuse, which says nothing of the entry.
	Shared bool
	// Again is the route's purge_again: the backend may lag by that much.
	Again time.Duration
}

// Verify fetches a hit again, unless enough such fetches are under way.
func (v *Verifier) Verify(hit *fetch.Read, terms Terms) {
	select {
	case v.fetches <- struct{}{}:
	default:
		return
	}
	if !v.rate.Allow() {
		<-v.fetches
		return
	}
	ctx, cancel := backend.Detached(hit.Background.Context())
	read := hit.Detach(ctx)
	if read.Request.Method == http.MethodHead {
		read.Request.Method = http.MethodGet
	}
	hit.Background.Go(func() {
		defer cancel()
		defer func() { <-v.fetches }()
		if seen, fresh := read.Look(); fresh {
			response := read.Ask()
			response.Abandon()
			v.Compare(read, seen, response, terms)
		}
	})
}

// Compare counts whether the backend's response equals what was seen in the cache before it was asked for.
func (v *Verifier) Compare(read *fetch.Read, seen fetch.Snapshot, response *backend.Response, terms Terms) {
	plain, whole := read.Plain(response)
	refused := terms.Shared && (response.Status == http.StatusUnauthorized || response.Status == http.StatusForbidden)
	if !whole || refused || read.Failed(plain) {
		return
	}
	held, _ := backend.Decoded(seen.Entry.Header.Map(), seen.Entry.Body, read.MaxBody)
	if plain.Status == seen.Entry.Status && keys.SameBody(plain.Body, held, terms.Ignore) {
		read.Telemetry.Verified.WithLabelValues(read.Code, "same").Inc()
		return
	}
	if variant := read.Slots[0].Variant; v.suspect(variant) {
		detached := read.Detach(read.Background.Context())
		read.Background.Go(func() {
			defer v.clear(variant)
			v.investigate(detached, seen, terms)
		})
	}
}

func (v *Verifier) suspect(variant keys.Variant) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.suspects[variant] || len(v.suspects) == maxSuspects {
		return false
	}
	v.suspects[variant] = true
	return true
}

func (v *Verifier) clear(variant keys.Variant) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.suspects, variant)
}

// investigate gives each purge that could explain a difference its time. The
// backend may have made a change whose write has not been answered yet.
func (v *Verifier) investigate(read *fetch.Read, seen fetch.Snapshot, terms Terms) {
	ctx, cancel := context.WithTimeout(read.Request.Context(), longestWrite)
	defer cancel()
	if v.purger.Store.AwaitWrites(ctx) != nil {
		return
	}
	if !background.Sleep(read.Request.Context(), eventGrace+terms.Again) {
		return
	}
	still, fresh := read.Look()
	if !fresh || !slices.Equal(still.Stamps, seen.Stamps) || read.Session != nil && !read.Session.Unchanged() {
		return
	}
	purge := &invalidate.Purge{Cause: "verify"}
	for _, slot := range read.Slots {
		purge.Keys = append(purge.Keys, slot.Key)
	}
	purge.Tidy()
	read.Telemetry.Verified.WithLabelValues(read.Code, "different").Inc()
	read.Telemetry.Log().Warn("the backend's answer has changed and no purge explains it: is a purge_on missing?",
		zap.String("route", read.Code), zap.String("key", read.Slots[0].Key))
	_ = v.purger.Purge(purge) // one that fails is owed
}
