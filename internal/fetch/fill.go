package fetch

import (
	"net/http"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/graphql"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// blankLife is the lifetime of a blank: an empty entry that reads as a miss. One is committed to overwrite an entry,
// or to learn from the commit whether a purge has come.
const blankLife = time.Second

// fill asks the backend, and stores its answer under the leases that are held.
func (r *Read) fill(states slotStates) Result {
	defer states.release()
	r.leaseRest(states)
	began := time.Now()
	unused := backend.Save(r.Request)
	response := r.askOrRevalidate(states)
	if r.streams(response, states) && !r.isUnreadable(response) {
		return r.startStream(response, states, began)
	}
	response.Abandon()
	r.fillSeconds.Observe(time.Since(began).Seconds())

	if response.Status == backend.StatusClientClosedRequest && (r.Request.Context().Err() != nil || r.isSuperseded()) {
		return clientGone(states.forward())
	}
	r.decode(response)
	failed := r.failed(response)
	if failed {
		if stale, found := r.fallBack(states, response); found {
			return stale
		}
	}
	result := r.conclude(response, states, response.Arrived.Sub(began), failed)
	if r.isUnreadable(response) {
		result = passOn(cachestatus.Bypassed(cachestatus.Encoding))
		result.Request = unused.Again(r.Request.Context(), r.Body)
		return result
	}
	result.Status.Forward = forwardOf(states, result.Status.Detail)
	return result
}

// conclude stores a response if it may be, and otherwise deals with what that means for the variant.
func (r *Read) conclude(response *backend.Response, states slotStates, delay time.Duration, failed bool) Result {
	result := r.keep(response, states, delay)
	if failed {
		return result
	}
	r.learn(states, response, result.Status.Detail)
	if !result.Status.Stored && result.Status.Detail != cachestatus.Writing {
		r.retire(states, response)
	}
	return result
}

// forwardOf chooses the fwd value of Cache-Status. A fence or full buffers make it a bypass, since no response could
// have been stored then.
func forwardOf(states slotStates, notStored cachestatus.Detail) cachestatus.Forward {
	if notStored == cachestatus.Writing || notStored == cachestatus.Buffers {
		return cachestatus.Bypass
	}
	return states.forward()
}

func (r *Read) failed(response *backend.Response) bool {
	if response.EffectiveStatus() >= http.StatusInternalServerError {
		return true
	}
	if !response.Whole() {
		return false
	}
	body := r.bodyToTest(response)
	return r.Rules.FailsCondition(response.Status, body) || r.GraphQL && graphql.HasErrors(body)
}

func (r *Read) servesOnError(states slotStates) bool { return r.useOf(states) >= policy.UseIfError }

func (r *Read) useOf(states slotStates) policy.Use {
	_, use := r.assemble(states)
	return use
}

// fallBack serves the stale entry in place of a failed response. It looks the entry up again, since a purge may have
// come during the fetch.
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

// retire overwrites the old entry when the new response cannot be stored. Otherwise the old one would go on serving in
// its stale windows. A request with credentials retires nothing, since its response may differ from that of others.
func (r *Read) retire(states slotStates, successor *backend.Response) {
	state := &states[0]
	code := successor.EffectiveStatus()
	switch {
	case state.Entry == nil || state.Lease == nil:
	case r.Credentialed || !policy.Supersedes(code):
	case r.Prefetch && code >= http.StatusMultipleChoices:
	default:
		blank := store.Put{Variant: state.slot.Variant, Entry: &store.Entry{}}
		_ = state.Lease.Commit(blankLife, blank) // it fails if the entry is purged or Redis is away
	}
}

// Direct asks the backend without using the store. It is for a bypass whose caller still needs the response, as a
// filter does.
func (r *Read) Direct(why cachestatus.Detail) Result {
	if r.isHead() {
		return r.askHead(cachestatus.Bypassed(why))
	}
	response := r.Ask()
	var result Result
	switch {
	case r.streams(response, slotStates{{}}):
		result = Result{Kind: Stream, response: response, stream: new(stream)}
	case response.Spilled != "":
		response.Abandon()
	default:
		r.decode(response)
		result = r.notStored(response, why)
	}
	result.Status = cachestatus.Bypassed(why)
	return result
}
