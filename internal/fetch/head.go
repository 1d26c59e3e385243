package fetch

import (
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

func (r *Read) isHead() bool { return r.Request.Method == http.MethodHead }

// runHead answers a HEAD from the entry of its GET, or else sends it to the backend as it came. It never fills,
// since a URL may have no GET, or one that is far more costly.
func (r *Read) runHead() Result {
	states, err := r.find(store.NoLease)
	if err == nil && r.useOf(states) == policy.UseWhileRevalidating {
		states, err = r.find(r.maxAge()) // the refresh needs a lease
	}
	if err != nil {
		return passOn(cachestatus.Bypassed(r.detailOf(err)))
	}
	if result, answered := r.answer(states, new(waits)); answered {
		return result
	}
	states.release()
	result := r.askHead(cachestatus.Status{Forward: states.forward(), Detail: cachestatus.Head})
	if result.response.EffectiveStatus() >= http.StatusInternalServerError {
		if stale, found := r.fallBack(states, result.response); found {
			result.Discard()
			return stale
		}
	}
	return result
}

func (r *Read) askHead(status cachestatus.Status) Result {
	response := r.call(r.Request, nil)
	if r.NeedsWhole { // these describe the body before the filter has cut it
		delete(response.Header, "Content-Length")
		delete(response.Header, "Etag")
	}
	result := Result{Kind: relayed, Reply: reply.Reply{Status: status}, response: response}
	if response.Spilled != "" {
		result.Kind = Stream
		result.stream = new(stream)
	}
	return result
}
