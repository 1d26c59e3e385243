package fetch

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// maxRefreshes bounds the stale entries that one route renews in the background at a time.
const maxRefreshes = 64

// Session is the login that a read's params came from.
type Session interface {
	// Unchanged reports whether the session still gives those params the same values.
	Unchanged() bool
}

// Tagger finds groups in a response's body.
type Tagger interface {
	// Groups lists the marks of further groups for the entry. The body is nil if it cannot be decoded.
	Groups(plainBody []byte) []string
}

// Read is a Query that may go to the store and the backend.
type Read struct {
	Query
	Next caddyhttp.Handler
	Body []byte // the request's, already read
	// Client gets 1xx responses and any that must stream. It is nil in the background.
	Client http.ResponseWriter
	// Share is the request's part of the buffers. It is nil in the background.
	Share *backend.Share

	// Session, if set, must be unchanged after the fetch for its response to be stored.
	Session Session
	// Tagger, if set, adds to the groups that the header names. A body that streams is then not stored.
	Tagger Tagger
	// Unidentified and GraphQL are as in policy.Response.
	Unidentified bool
	GraphQL      bool
	// NeedsWhole says that the caller must have the whole body of a 2xx, as a filter must. Such a body is waited for
	// however slow it is, and dropped if it is too large.
	NeedsWhole bool

	// superseded is closed once the fill that this read has waited for has stored its response after all.
	superseded chan struct{}
}

// Run reads through the cache.
func (r *Read) Run() Result {
	if r.isHead() {
		return r.runHead()
	}
	waited := waits{since: r.Now()}
	for {
		states, err := r.find(r.maxAge())
		if err != nil {
			return passOn(cachestatus.Bypassed(r.detailOf(err)))
		}
		if result, answered := r.answer(states, &waited); answered {
			return result
		}
		busy := states.blocked()
		switch {
		case busy != nil && r.mayWait(busy, &waited):
		case waited.forward != "":
			return r.fillBeside(states, &waited)
		default:
			return r.fill(states)
		}
		r.await(states, busy, &waited)
		if r.Request.Context().Err() != nil {
			return clientGone(waited.forward)
		}
		if hit, found := r.findAwaited(&waited); found {
			return r.serve(hit)
		}
	}
}

// maxAge is the age from which an entry needs a fill, so that the store hands out the lease in the same round trip.
func (r *Read) maxAge() time.Duration {
	if r.Demands.OnlyIfCached {
		return store.NoLease
	}
	ttl := r.Rules.TTLAt(r.Store.Clock(r.Now()))
	return max(ttl-r.Demands.MinFresh, 0)
}

// answer serves what the store holds, if that is fresh or may be served while it is refreshed.
func (r *Read) answer(states slotStates, waited *waits) (Result, bool) {
	hit, use := r.assemble(states)
	switch {
	case use == policy.UseAsIs:
		states.release()
	case use == policy.UseWhileRevalidating:
		r.refreshInBackground(states)
	case r.Demands.OnlyIfCached:
		return notCached(), true
	default:
		return Result{}, false
	}
	if use == policy.UseAsIs && waited.forward != "" {
		hit.Status = waited.status()
	}
	return r.serve(hit), true
}

// serve makes a result of what the store holds, if the buffers have room for its body.
func (r *Read) serve(hit reply.Reply) Result {
	if !hit.Reserve(r.Share, r.Request) && !r.NeedsWhole {
		return passOn(cachestatus.Bypassed(cachestatus.Buffers))
	}
	return Result{Kind: Entry, Reply: hit}
}

// refreshInBackground renews a stale entry that is being served, if this request got its lease.
func (r *Read) refreshInBackground(states slotStates) {
	if !states.leased() {
		return
	}
	ctx, cancel := backend.Detached(r.Background.Context())
	refresh := r.Detach(ctx)
	end := func() {
		cancel()
		states.release()
		refresh.refreshes.Add(-1)
	}
	started := r.refreshes.Add(1) <= maxRefreshes && r.Background.Go(func() {
		defer end()
		refresh.fill(states)
	})
	if !started { // a later request tries again
		end()
	}
}

// Detach makes a copy of the read that can run after its request has ended, until ctx does.
func (r *Read) Detach(ctx context.Context) *Read {
	detached := *r
	detached.Request = backend.Again(ctx, r.Request, r.Body)
	detached.Client = nil
	detached.Share = nil
	return &detached
}

// detailOf turns an error of the store into a detail of Cache-Status, and logs those that the operator can fix.
func (r *Read) detailOf(err error) cachestatus.Detail {
	var bypass bypassError
	switch {
	case errors.As(err, &bypass):
		return cachestatus.Detail(bypass)
	case errors.Is(err, redisconn.ErrBusy):
		return cachestatus.Busy
	case errors.Is(err, store.ErrPurged):
		return cachestatus.Purged
	case errors.Is(err, store.ErrForeign):
		r.Telemetry.Quiet().Warn(
			"a key holds a value that the cache did not write, so its requests bypass: "+
				"use another prefix, or have the backend drop its own SET",
			zap.String("route", r.Code), zap.String("key", r.Slots[0].Key))
		return cachestatus.ForeignKey
	case errors.Is(err, store.ErrFull):
		r.Telemetry.Quiet().Warn(
			"Redis has no room for new entries, so their requests bypass: give it more memory, " +
				"or an allkeys-* policy if it holds only the cache")
		return cachestatus.RedisFull
	}
	return cachestatus.RedisDown
}
