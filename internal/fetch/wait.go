package fetch

import (
	"net/http"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// maxVoided is the most voided fills that one request waits for, before it asks the backend itself.
const maxVoided = 5

// waits is what one request has waited for.
type waits struct {
	forward cachestatus.Forward // empty if it has not waited
	voided  int
	// finished are the variants whose fill has run its course and left nothing to use.
	// Their waiters then ask the backend side by side, not one after another.
	finished []keys.Variant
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

func (r *Read) await(busy *slotState, waited *waits) {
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
	case policy.ReasonStatus, policy.ReasonNoFreshness:
	case cachestatus.TooLarge, cachestatus.Streaming, cachestatus.Groups, cachestatus.Rows, cachestatus.Redirect:
	default:
		return slices.Contains(bans, why)
	}
	return true
}
