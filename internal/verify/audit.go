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

// Auditor runs comparisons in the background.
type Auditor struct {
	purger  *purger.Purger
	fetches chan struct{}
	rate    *rate.Limiter

	mu       sync.Mutex
	suspects map[keys.Variant]bool
}

// New makes an Auditor that purges what it finds wrong.
func New(purger *purger.Purger) *Auditor {
	return &Auditor{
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

// Verify fetches a hit again, unless enough such fetches are under way. detach is called at once, if at all.
func (a *Auditor) Verify(detach func() *fetch.Job, terms Terms) {
	select {
	case a.fetches <- struct{}{}:
	default:
		return
	}
	if !a.rate.Allow() {
		<-a.fetches
		return
	}
	job := detach()
	go func() {
		defer job.Report.Recover()
		defer func() { <-a.fetches }()
		if seen, fresh := job.Look(); fresh {
			a.Compare(job, seen, job.Ask(nil, nil, nil), terms)
		}
	}()
}

// Compare counts whether the backend's response equals what was seen in the cache before it was asked for.
func (a *Auditor) Compare(job *fetch.Job, seen fetch.Sighting, response *backend.Response, terms Terms) {
	plain, whole := job.Plain(response)
	refused := terms.Shared && (response.Status == http.StatusUnauthorized || response.Status == http.StatusForbidden)
	if !whole || refused || job.Failed(plain) {
		return
	}
	held, _ := backend.Decoded(seen.Entry.Header.Map(), seen.Entry.Body, job.MaxBody)
	if plain.Status == seen.Entry.Status && keys.SameBody(plain.Body, held, terms.Ignore) {
		job.Report.Verified.WithLabelValues(job.Code, "same").Inc()
		return
	}
	if variant := job.Slots[0].Variant; a.suspect(variant) {
		detached := job.Detached()
		go func() {
			defer job.Report.Recover()
			defer a.clear(variant)
			a.investigate(detached, seen, terms)
		}()
	}
}

func (a *Auditor) suspect(variant keys.Variant) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.suspects[variant] || len(a.suspects) == maxSuspects {
		return false
	}
	a.suspects[variant] = true
	return true
}

func (a *Auditor) clear(variant keys.Variant) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.suspects, variant)
}

// investigate gives each purge that could explain a difference its time. The
// backend may have made a change whose write has not been answered yet.
func (a *Auditor) investigate(job *fetch.Job, seen fetch.Sighting, terms Terms) {
	ctx, cancel := context.WithTimeout(context.Background(), longestWrite)
	defer cancel()
	if job.Store.AwaitWrites(ctx) != nil {
		return
	}
	time.Sleep(eventGrace + terms.Again)
	still, fresh := job.Look()
	if !fresh || !slices.Equal(still.Stamps, seen.Stamps) || job.Unchanged != nil && !job.Unchanged() {
		return
	}
	purge := &invalidate.Purge{Cause: "verify"}
	for _, slot := range job.Slots {
		purge.Keys = append(purge.Keys, slot.Key)
	}
	purge.Tidy()
	job.Report.Verified.WithLabelValues(job.Code, "different").Inc()
	job.Report.Log().Warn("the backend's answer has changed and no purge explains it: is a purge_on missing?",
		zap.String("route", job.Code), zap.String("key", job.Slots[0].Key))
	_ = a.purger.Purge(purge) // one that fails is owed
}
