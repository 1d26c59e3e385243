package fetch

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

const (
	// maxVoided is the most voided fills that one request waits for, before it asks the backend itself.
	maxVoided = 5
	// besidePoll is how often a request that fetches beside a slow fill looks whether that fill has been stored.
	besidePoll = 100 * time.Millisecond
	// storedSlack is how much too early an entry's Stored may be. Redis gives an age, which the node counts back from
	// when it sent the lookup.
	storedSlack = 250 * time.Millisecond
)

// waits is what one request has waited for.
type waits struct {
	forward cachestatus.Forward // empty if it has not waited
	voided  int
	// since is when the request first looked, and seen has the stamps of the entries that it has found unusable.
	since time.Time
	seen  []uint64
	// finished are the variants whose fill has run its course and left nothing to use.
	// Their waiters then ask the backend side by side, not one after another.
	finished []keys.Variant
}

func (w *waits) status() cachestatus.Status {
	return cachestatus.Status{Forward: w.forward, Collapsed: true}
}

// brought reports whether an entry was stored while the request waited. It is then as new as one that the request
// would fetch itself, whatever its age. One with no lifetime at all has to be validated for each request.
func (w *waits) brought(state *slotState) bool {
	entry := state.Entry
	if entry == nil || state.Soft || entry.Terms.Lifetime <= 0 {
		return false
	}
	return entry.Stored.After(w.since.Add(-storedSlack)) && !slices.Contains(w.seen, entry.Stamp)
}

// mayWait reports whether another request's fill is likely to be of use to this one.
func (r *Read) mayWait(busy *slotState, waited *waits) bool {
	variant := busy.slot.Variant
	switch {
	case r.Demands.Revalidate:
		return false
	case waited.voided == maxVoided || slices.Contains(waited.finished, variant):
		return false
	case r.queues.isFutile(variant, r.Now()):
		return false
	case busy.Entry == nil:
		return !r.Credentialed // most answers to such requests are not public
	}
	return busy.Entry.Terms.Lifetime > 0 // with no lifetime, each request must revalidate for itself
}

// await waits for the fill that keeps one of the slots busy, and notes how the wait ended.
func (r *Read) await(states slotStates, busy *slotState, waited *waits) {
	states.release()
	waited.forward = states.forward()
	for i := range states {
		if entry := states[i].Entry; entry != nil {
			waited.seen = append(waited.seen, entry.Stamp)
		}
	}
	variant := busy.slot.Variant
	r.queues.join(variant)
	defer r.queues.leave(variant)
	switch r.Store.Await(r.Request.Context(), &busy.slot, busy.Busy) {
	case store.Finished:
		waited.finished = append(waited.finished, variant)
	case store.Voided:
		waited.voided++
		r.queues.noteVoided(variant, busy.Busy, r.Now())
	case store.Overdue: // the next lookup gives this request a lease of its own
	}
}

// findAwaited looks for the response that the request has waited for. That serves it even if it is stale already,
// as a long poll is that has outlasted its max-age. It takes no lease, which would make others wait for nothing.
func (r *Read) findAwaited(waited *waits) (hit reply.Reply, found bool) {
	states, err := r.find(store.NoLease)
	if err != nil {
		return hit, false
	}
	for i := range states {
		if !states[i].fresh && !waited.brought(&states[i]) {
			return hit, false
		}
	}
	hit, _ = r.assemble(states)
	hit.Status = waited.status()
	return hit, hit.Entry != nil
}

// fillBeside is fill for a request that has waited, since the fill that it waited for may only be slow. If that one is
// stored before this call has an answer, the request gets its response and the call is dropped. Otherwise the request
// would sit through a long poll twice.
func (r *Read) fillBeside(states slotStates, waited *waits) Result {
	ctx, stop := context.WithCancel(r.Background.Context())
	defer stop()
	watcher := r.Detach(ctx)
	unused := backend.Again(r.Request.Context(), r.Request, r.Body)
	superseded := make(chan struct{})
	var awaited reply.Reply
	r.Background.Go(func() {
		for background.Sleep(ctx, besidePoll) {
			if hit, found := watcher.findAwaited(waited); found {
				awaited = hit
				close(superseded)
				return
			}
		}
	})
	r.superseded = superseded
	result := r.fill(states)
	if result.Kind != ClientGone || !r.isSuperseded() {
		return result
	}
	result = r.serve(awaited)
	if result.Kind == PassOn {
		result.Request = unused
	}
	return result
}

func (r *Read) isSuperseded() bool {
	select {
	case <-r.superseded:
		return true
	default:
		return false
	}
}

// learn notes whether the variant's next fill is worth waiting for, by how this one ended. notStored is empty if the
// response was stored.
func (r *Read) learn(states slotStates, response *backend.Response, notStored cachestatus.Detail) {
	for i := range states {
		variant := states[i].slot.Variant
		switch {
		case notStored == "":
			r.queues.forget(variant)
		case notStored == cachestatus.Purged:
			r.queues.notePurged(variant, r.Now())
		case i == 0 && r.willRecur(response, notStored):
			r.queues.noteUncacheable(variant, r.Now())
		}
	}
}

// willRecur reports whether the next response of a variant is likely to meet the same reason not to store it.
func (r *Read) willRecur(response *backend.Response, why cachestatus.Detail) bool {
	switch {
	case r.Credentialed || r.Prefetch: // other clients may get another response
		return false
	case response.Status == http.StatusTooManyRequests || response.Status >= http.StatusInternalServerError:
		return false
	}
	switch why {
	case policy.ReasonStatus, cachestatus.SessionHeader, policy.ReasonNoFreshness:
	case cachestatus.TooLarge, cachestatus.Streaming, cachestatus.Groups, cachestatus.Rows, cachestatus.Redirect:
	default:
		return slices.Contains(bans, why)
	}
	return true
}
