package fetch

import (
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// Snapshot is a fresh response as the store held it at one moment.
type Snapshot struct {
	Entry  *store.Entry
	Stamps []uint64 // of its parts
}

// Look returns the fresh response that the store holds for the read, if there is one.
func (r *Read) Look() (Snapshot, bool) {
	states, err := r.find(store.NoLease)
	if err != nil {
		return Snapshot{}, false
	}
	return r.snapshot(states)
}

func (r *Read) snapshot(states slotStates) (Snapshot, bool) {
	hit, use := r.assemble(states)
	if use != policy.UseAsIs {
		return Snapshot{}, false
	}
	snapshot := Snapshot{Entry: hit.Entry}
	for i := range states {
		snapshot.Stamps = append(snapshot.Stamps, states[i].Entry.Stamp)
	}
	return snapshot, true
}

// Observation is what became of one request under observe.
type Observation struct {
	// Response is the backend's answer to the client's own request. The caller streams one that has spilled.
	Response *backend.Response
	// Result is what the cache would have done; for a hit, it would have sent Seen.
	Result cachestatus.Result
	Seen   Snapshot
}

// Observe has the backend answer the request as it came, and stores the answer if the cache would have missed.
func (r *Read) Observe() Observation {
	states, err := r.find(r.maxAge())
	defer states.release()
	o := Observation{Result: cachestatus.ResultBypass}
	if err == nil {
		o.Result, o.Seen = r.wouldServe(states)
	}
	began := r.Now()
	o.Response = backend.Call{
		GroupHeaders: r.GroupHeaders,
		Next:         r.Next,
		Request:      r.Request,
		Client:       r.Client,
		Limit:        r.MaxBody,
		Share:        r.Share,
		Orphan:       backend.GoOnIfRoom,
	}.Run()
	plain, whole := r.Plain(o.Response)
	if whole && o.Result == cachestatus.ResultMiss {
		r.keep(plain, states, o.Response.Arrived.Sub(began))
	}
	return o
}

func (r *Read) wouldServe(states slotStates) (cachestatus.Result, Snapshot) {
	seen, fresh := r.snapshot(states)
	if fresh {
		return cachestatus.ResultHit, seen
	}
	r.leaseRest(states)
	return cachestatus.ResultMiss, seen
}

// Plain returns a decoded copy of the response to the client's own request, which is what a fill would have fetched.
// It reports false if the response is not the whole resource.
func (r *Read) Plain(response *backend.Response) (*backend.Response, bool) {
	if response.Status == backend.StatusClientClosedRequest {
		return nil, false
	}
	if !response.Whole() || !policy.Storable(response.Status) || r.Request.Method == http.MethodHead {
		return nil, false
	}
	body, decoded := backend.Decoded(response.Header, response.Body, r.MaxBody)
	if !decoded {
		return nil, false
	}
	plain := *response
	plain.Body = body
	plain.Header = response.Header.Clone()
	delete(plain.Header, "Content-Encoding")
	return &plain, true
}

// Failed reports whether the backend has failed or is throttling, so that its response says nothing about the
// resource.
func (r *Read) Failed(response *backend.Response) bool {
	return r.failed(response) || response.Status == http.StatusTooManyRequests
}
