package fetch

import (
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// Sighting is a fresh response as the store held it at one moment.
type Sighting struct {
	Entry  *store.Entry
	Stamps []uint64 // of its parts
}

// Look returns the fresh response that the store holds for the job, if there is one.
func (j *Job) Look() (Sighting, bool) {
	held, err := j.find(store.NoLease)
	if err != nil {
		return Sighting{}, false
	}
	return j.sighting(held)
}

func (j *Job) sighting(held holdings) (seen Sighting, fresh bool) {
	result, use := j.assemble(held)
	if result.Entry == nil || use != policy.UseAsIs {
		return seen, false
	}
	for i := range held {
		seen.Stamps = append(seen.Stamps, held[i].Entry.Stamp)
	}
	seen.Entry = result.Entry
	return seen, true
}

// Observation is a dry run of one request.
type Observation struct {
	// Response is the backend's answer to the client's own request.
	Response *backend.Response
	// Result is what the cache would have done; for a hit, it would have sent Seen.
	Result cachestatus.Result
	Seen   Sighting
}

// Observe has the backend answer the request as it came, and stores the answer if the cache would have missed.
func (j *Job) Observe(client http.ResponseWriter) (o Observation) {
	held, err := j.find(j.maxAge())
	defer held.release()
	if err != nil {
		o.Result = cachestatus.ResultBypass
	} else if seen, fresh := j.sighting(held); fresh {
		o.Result, o.Seen = cachestatus.ResultHit, seen
	} else {
		o.Result = cachestatus.ResultMiss
		j.leaseRest(held)
	}
	began := j.Now()
	call := backend.Call{Next: j.Next, Request: j.Request, Client: client, Limit: j.MaxBody, Spill: func(response *backend.Response, _ cachestatus.Detail) bool {
		held.release()
		j.Announce(cachestatus.Bypassed(cachestatus.Observe), response.Header)
		return true
	}}
	o.Response = call.Run()
	if plain, whole := j.Plain(o.Response); whole && o.Result == cachestatus.ResultMiss {
		j.keep(plain, held, o.Response.Arrived.Sub(began))
	}
	return o
}

// Plain is a copy of a response to the job's own request as a fill would have
// got it. It reports false if the response is not the whole resource.
func (j *Job) Plain(response *backend.Response) (*backend.Response, bool) {
	body, decoded := backend.Decoded(response.Header, response.Body, j.MaxBody)
	if !decoded || response.Spilled != "" || response.Err != nil || !policy.Storable(response.Status) || j.Request.Method == http.MethodHead {
		return nil, false
	}
	plain := *response
	plain.Header, plain.Body = response.Header.Clone(), body
	delete(plain.Header, "Content-Encoding")
	return &plain, true
}

// Failed reports whether a response is the backend's failure, rather than its view of the resource.
func (j *Job) Failed(response *backend.Response) bool {
	return j.failed(response) || response.Status == http.StatusTooManyRequests
}
