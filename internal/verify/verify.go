// Package verify compares what the cache holds with what the backend says, to
// find the purge rule that is missing.
package verify

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node/purger"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice/suggest"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// The bounds of one node, over all its routes.
const (
	maxFetches       = 4
	fetchesPerSecond = 20
	maxSuspects      = 256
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
		purger:   purger,
		fetches:  make(chan struct{}, maxFetches),
		rate:     rate.NewLimiter(fetchesPerSecond, fetchesPerSecond),
		suspects: map[keys.Variant]bool{},
	}
}

// Terms are how one route's responses are compared.
type Terms struct {
	suggest.Route
	Ignore keys.Globs
	// Again is the route's purge_again: the backend may lag by that much.
	Again time.Duration
	// Events says that events purge the route too.
	Events bool
}

// Verify fetches a hit again, unless enough such fetches are under way.
func (v *Verifier) Verify(hit *fetch.Read, terms Terms) {
	if !v.beginFetch() {
		return
	}
	ctx, cancel := backend.Detached(hit.Background.Context())
	read := hit.Detach(ctx)
	if read.Request.Method == http.MethodHead {
		read.Request.Method = http.MethodGet
	}
	started := hit.Background.Go(func() {
		defer cancel()
		defer v.endFetch()
		if seen, fresh := read.Look(); fresh {
			response := read.Ask()
			response.Abandon()
			v.Compare(read, seen, response, terms)
		}
	})
	if !started {
		cancel()
		v.endFetch()
	}
}

func (v *Verifier) beginFetch() bool {
	select {
	case v.fetches <- struct{}{}:
	default:
		return false
	}
	if !v.rate.Allow() {
		v.endFetch()
		return false
	}
	return true
}

func (v *Verifier) endFetch() { <-v.fetches }

// Compare counts whether the backend's response equals what was seen in the cache before it was asked for.
func (v *Verifier) Compare(read *fetch.Read, seen fetch.Snapshot, response *backend.Response, terms Terms) {
	s := &suspect{read: read, seen: seen, terms: terms}
	if status, refused := refusal(response, seen.Entry); refused {
		s.difference = advice.Difference{Verdict: advice.Refused, Status: statusChange(seen.Entry.Status, status)}
		v.pursue(s)
		return
	}
	plain, whole := read.Plain(response)
	if !whole || read.Failed(plain) {
		return
	}
	held, _ := backend.Decoded(seen.Entry.Header.Map(), seen.Entry.Body, read.MaxBody)
	switch {
	case plain.Status != seen.Entry.Status:
		s.difference.Status = statusChange(seen.Entry.Status, plain.Status)
	case !keys.SameBody(held, plain.Body, terms.Ignore):
		s.difference.Paths = changedPaths(held, plain.Body, terms.Ignore)
	default:
		read.Telemetry.Verified.WithLabelValues(read.Code, "same").Inc()
		return
	}
	v.pursue(s)
}

// refusal reports whether the backend turns away a client whom the entry serves. The status says it all, so this
// also holds for a HEAD, a body that is too large, and a handler's error.
func refusal(response *backend.Response, entry *store.Entry) (status int, refused bool) {
	status = response.Status
	if status == 0 {
		status = response.EffectiveStatus()
	}
	refused = status == http.StatusUnauthorized || status == http.StatusForbidden
	return status, refused && status != entry.Status
}

func statusChange(held, fetched int) string { return fmt.Sprintf("%d to %d", held, fetched) }
