package fetch

import (
	"net/http"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// blankLife is how long a blank, a signpost that points nowhere, keeps its key alive.
const blankLife = time.Second

// fill asks the backend, and stores its answer under the leases that are held.
func (r *Read) fill(states slotStates) Result {
	defer states.release()
	r.leaseRest(states)
	began := time.Now()
	response := r.askOrRevalidate(states)
	if r.streams(response, states) {
		return r.startStream(response, states, began)
	}
	response.Abandon()
	r.fillSeconds.Observe(time.Since(began).Seconds())

	failed := r.failed(response)
	if failed {
		if stale, found := r.fallBack(states, response); found {
			return stale
		}
	}
	result := r.keep(response, states, response.Arrived.Sub(began))
	if !result.Status.Stored && !failed {
		r.retire(states, response)
	}
	result.Status.Forward = states.forward()
	return result
}

func (r *Read) failed(response *backend.Response) bool {
	if response.EffectiveStatus() >= http.StatusInternalServerError {
		return true
	}
	return response.Whole() && r.Rules.FailsCondition(response.Status, r.bodyToTest(response))
}

// bodyToTest is what store_if reads. A backend may encode although it was asked not to.
func (r *Read) bodyToTest(response *backend.Response) []byte {
	if r.Rules.StoreIf == nil {
		return nil
	}
	plain, _ := backend.Decoded(response.Header, response.Body, r.MaxBody)
	return plain
}

func (r *Read) servesOnError(states slotStates) bool {
	_, use := r.assemble(states)
	return use >= policy.UseIfError
}

// fallBack serves the old entry in place of a failure. It looks again, since a purge may have come meanwhile.
func (r *Read) fallBack(states slotStates, failure *backend.Response) (Result, bool) {
	if !r.servesOnError(states) {
		return Result{}, false
	}
	current, err := r.find(store.NoLease)
	if err != nil {
		return Result{}, false
	}
	stale, use := r.assemble(current)
	stale.Status = cachestatus.Status{
		Forward:       cachestatus.Stale,
		BackendStatus: failure.EffectiveStatus(),
		Detail:        cachestatus.ServedStale,
	}
	return Result{Kind: Entry, Reply: stale}, use >= policy.UseIfError
}

// retire takes the old entry out of use when its successor cannot be stored, or
// it would go on serving stale. A request with credentials speaks only for itself.
func (r *Read) retire(states slotStates, successor *backend.Response) {
	state := &states[0]
	code := successor.EffectiveStatus()
	switch {
	case state.Entry == nil || state.Lease == nil:
	case r.Credentialed || !policy.Supersedes(code):
	case r.Prefetch && code >= http.StatusMultipleChoices:
	default:
		blank := store.Write{Variant: state.slot.Variant, Entry: &store.Entry{}}
		_ = state.Lease.Commit(blankLife, blank) // else a purge has taken it, or Redis is away
	}
}

// Direct asks the backend without the store, for a caller that has to see the response even when it bypasses.
func (r *Read) Direct(why cachestatus.Detail) Result {
	response := r.Ask()
	var result Result
	switch {
	case r.streams(response, slotStates{{}}):
		result = Result{Kind: Stream, response: response, stream: new(stream)}
	case response.Spilled != "":
		response.Abandon()
	default:
		result = notStored(response, why)
	}
	result.Status = cachestatus.Bypassed(why)
	return result
}
