// Package verify compares what the cache holds with what the backend says. Under verify N% and observe, that finds
// the purge rule that is missing. Under verify auto, spot checks find the changes that no rule can see.
//
// A hit is fetched again (verify.go, or spot.go for a spot check). If it differs, it is a suspect, and
// gets a verdict once each purge that could explain it has had its time (suspect.go). Then comes the remedy
// (remedy.go): a purge of its key or of all that the fall-back takes, or a bypass for its shape (shapes.go).
package verify

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node/purger"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice/suggest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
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

	shapes shapes
	turns  *turns
	// remedies lets one spot check act at a time, so that two which have found the same change count as one.
	remedies  sync.Mutex
	fallBacks map[string]time.Time // when each fired, within the last minute
}

// New makes a Verifier that purges what it finds wrong.
func New(purger *purger.Purger) *Verifier {
	return &Verifier{
		purger:    purger,
		fetches:   make(chan struct{}, maxFetches),
		rate:      rate.NewLimiter(fetchesPerSecond, fetchesPerSecond),
		suspects:  map[keys.Variant]bool{},
		turns:     newTurns(),
		fallBacks: map[string]time.Time{},
	}
}

// Terms are how one route's responses are compared.
type Terms struct {
	suggest.Route
	// Again is the route's purge_again: the backend may lag by that much.
	Again time.Duration
	// Events says that events or the feed purge the route too.
	Events bool
	// AwaitFeed returns once the feed has purged what is committed. It is nil unless the route has a table rule.
	AwaitFeed func()
	// Credentialed says that the request has credentials.
	Credentialed bool
	// EndCredentials purges all their private entries. It is nil unless the entry is one of them.
	EndCredentials func()
	// FallBack is what a spot check fires when something has changed unseen.
	FallBack FallBack
}

// FallBack is a purge of whole routes.
type FallBack struct {
	// Name is the same on each node.
	Name string
	Plan invalidate.Plan
}

// Verify fetches a hit again, unless enough such fetches are under way.
func (v *Verifier) Verify(hit *fetch.Read, terms Terms) {
	if !v.takeFetch() {
		return
	}
	if !v.rate.Allow() {
		v.endFetch()
		return
	}
	read := detached(hit)
	v.fetchInBackground(read.Background, func() {
		if seen, fresh := read.Look(); fresh {
			v.Compare(read, seen, ask(read), terms)
		}
	})
}

func (v *Verifier) takeFetch() bool {
	select {
	case v.fetches <- struct{}{}:
		return true
	default:
		return false
	}
}

func (v *Verifier) endFetch() { <-v.fetches }

// fetchInBackground runs a task for which takeFetch has made room.
func (v *Verifier) fetchInBackground(tasks *background.Group, task func()) {
	started := tasks.Go(func() {
		defer v.endFetch()
		task()
	})
	if !started {
		v.endFetch()
	}
}

// Compare counts whether the backend's response equals what was seen in the cache before it was asked for.
func (v *Verifier) Compare(read *fetch.Read, seen fetch.Snapshot, response *backend.Response, terms Terms) {
	v.compare(&suspect{read: read, seen: seen, terms: terms}, response)
}

func (v *Verifier) compare(s *suspect, response *backend.Response) {
	var answered, differs bool
	if s.fetched, answered = answerOf(s.read, response); !answered {
		return
	}
	s.difference, differs = heldAnswer(s.read, s.seen.Entry).compare(s.fetched, s.terms.Ignore)
	switch {
	case !differs:
		s.read.Telemetry.Verified.WithLabelValues(s.read.Code, "same").Inc()
		if s.shape != nil {
			v.shapes.update(*s.shape, func(known *shape) { known.explained = 0 })
		}
	case s.shape != nil && s.lostAccess(s.fetched):
		v.endAccess(s)
	default:
		v.pursue(s)
	}
}
