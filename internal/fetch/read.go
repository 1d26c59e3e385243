package fetch

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// maxWaits bounds how often one request waits, when purges void fill after fill.
const maxWaits = 5

// Session is the login that a read's params came from.
type Session interface {
	// Unchanged reports whether it still gives those params the same values.
	Unchanged() bool
}

// Read is a Query that may go to the store and the backend.
type Read struct {
	Query
	Next caddyhttp.Handler
	Body []byte // the request's, already read
	// Client gets 1xx responses and any that must stream. It is nil in the background.
	Client http.ResponseWriter

	// Session, if set, must be unchanged after the fetch for its response to be stored.
	Session Session
	// Prefetch says that a failure tells nothing of what a client would get.
	Prefetch bool
	// NeedsWhole says that the caller has to see a 2xx whole. It is waited
	// for however slow, and given up if it is too large.
	NeedsWhole bool
}

// Run reads through the cache.
func (r *Read) Run() Result {
	var waited waits
	for {
		states, err := r.find(r.maxAge())
		if err != nil {
			return passOn(cachestatus.Bypassed(r.detailOf(err)))
		}
		if result, answered := r.answer(states, &waited); answered {
			return result
		}
		busy := states.blocked()
		if busy == nil || !r.mayShare(busy) || !waited.may(busy.slot.Variant) {
			return r.fill(states)
		}
		states.release()
		waited.forward = states.forward()
		r.await(busy, &waited)
		if r.Request.Context().Err() != nil {
			return Result{Kind: ClientGone}
		}
	}
}

// maxAge is the age from which the store should lease an entry along with finding it.
func (r *Read) maxAge() time.Duration {
	if r.Demands.OnlyIfCached {
		return store.NoLease
	}
	ttl := r.Rules.TTLAt(r.Store.Clock(r.Now()))
	return max(ttl-r.Demands.MinFresh, 0)
}

// answer serves what the store holds, if that is good enough.
func (r *Read) answer(states slotStates, waited *waits) (Result, bool) {
	hit, use := r.assemble(states)
	switch {
	case use == policy.UseAsIs:
		states.release()
		if waited.count > 0 {
			hit.Status = cachestatus.Status{Forward: waited.forward, Collapsed: true}
		}
	case use == policy.UseWhileRevalidating:
		r.refreshInBackground(states)
	case r.Demands.OnlyIfCached:
		return notCached(), true
	default:
		return Result{}, false
	}
	return Result{Kind: Entry, Reply: hit}, true
}

// refreshInBackground renews a stale entry that is being served, if this request got its lease.
func (r *Read) refreshInBackground(states slotStates) {
	if !states.leased() {
		return
	}
	ctx, cancel := backend.Detached(r.Background.Context())
	refresh := r.Detach(ctx)
	started := r.Background.Go(func() {
		defer cancel()
		refresh.fill(states)
	})
	if !started {
		cancel()
		states.release()
	}
}

// Detach makes a copy of the read that can run after its request has ended, until ctx does.
func (r *Read) Detach(ctx context.Context) *Read {
	detached := *r
	detached.Request = backend.Again(ctx, r.Request, r.Body)
	detached.Client = nil
	return &detached
}

// mayShare reports whether another request's fill is likely to be of use to this one.
func (r *Read) mayShare(busy *slotState) bool {
	switch {
	case r.Demands.Revalidate:
		return false
	case busy.Entry == nil:
		return !r.Credentialed // most answers to such requests are not public
	}
	return busy.Entry.Terms.Lifetime > 0 // or each use needs a validation of its own
}

// waits is what one request has waited for.
type waits struct {
	count    int
	forward  cachestatus.Forward
	finished []keys.Variant
}

// may is false once a fill of the variant has run its course and left nothing to
// use: the waiters then ask the backend side by side, not one after another.
func (w *waits) may(variant keys.Variant) bool {
	return w.count < maxWaits && !slices.Contains(w.finished, variant)
}

func (r *Read) await(busy *slotState, waited *waits) {
	if r.Store.Await(r.Request.Context(), &busy.slot, busy.Busy) == store.Finished {
		waited.finished = append(waited.finished, busy.slot.Variant)
	}
	waited.count++
}

// detailOf names an error of the store, and logs those that the user can mend.
func (r *Read) detailOf(err error) cachestatus.Detail {
	switch {
	case errors.Is(err, store.ErrPurged):
		return cachestatus.Purged
	case errors.Is(err, store.ErrForeign):
		r.Telemetry.Quiet().Warn(
			"a key holds a value that the cache did not write, so its requests bypass: "+
				"use another prefix, or have the backend drop its own SET",
			zap.String("route", r.Code), zap.String("key", r.Slots[0].Key))
		return cachestatus.ForeignKey
	case errors.Is(err, store.ErrFull):
		r.Telemetry.Quiet().Warn("Redis is out of memory, so nothing new is cached: give it more, or an eviction policy")
		return cachestatus.RedisFull
	}
	return cachestatus.RedisDown
}
