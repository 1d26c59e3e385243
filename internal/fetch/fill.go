package fetch

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// blankLife is how long a blank, a signpost that points nowhere, keeps its key alive.
const blankLife = time.Second

var conditionalFields = []string{"If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since", "If-Range", "Range"}

// fill asks the backend, and stores its answer under the leases that are held.
func (j *Job) fill(client http.ResponseWriter, held holdings) Result {
	defer held.release()
	j.leaseRest(held)
	forward, began := held.forward(), time.Now()
	slow := &slowFill{Job: j, held: held, began: began}
	defer slow.release()
	response := j.askOrRevalidate(held, backend.Call{Client: client, Collect: slow.takeOver, Spill: func(response *backend.Response, why cachestatus.Detail) bool {
		j.retire(held, response)
		held.release() // the waiters ask for themselves
		return j.streams(response, held, cachestatus.Status{Forward: forward, Detail: why})
	}})
	j.FillSeconds.Observe(time.Since(began).Seconds())
	if response.Streamed {
		slow.land(response)
		return Result{Relay: response.Relay, Streamed: true}
	}
	if j.failed(response) {
		if result, ok := j.fallBack(held, response); ok {
			return result
		}
	}
	result := j.keep(response, held, response.Arrived.Sub(began))
	if !result.Status.Stored && !j.failed(response) {
		j.retire(held, response)
	}
	result.Status.Forward = forward
	return result
}

// Ask fetches the whole, unconditional, unencoded response; or, given an entry, asks whether that still holds.
func (j *Job) Ask(client http.ResponseWriter, validated *store.Entry, spill func(*backend.Response, cachestatus.Detail) bool) *backend.Response {
	return j.ask(validated, backend.Call{Client: client, Spill: spill})
}

// ask completes a call that has its client and hooks, and runs it.
func (j *Job) ask(validated *store.Entry, call backend.Call) *backend.Response {
	r := *j.Request
	r.Header = r.Header.Clone()
	if r.Method == http.MethodHead {
		r.Method = http.MethodGet
	}
	for _, name := range conditionalFields {
		delete(r.Header, name)
	}
	r.Header["Accept-Encoding"] = []string{"identity"}
	if validated != nil { // RFC 9111 section 4.3.1
		if !validated.MadeETag {
			r.Header["If-None-Match"] = []string{validated.ETag}
		}
		if modified := validated.Header.Values("Last-Modified"); modified != nil {
			r.Header["If-Modified-Since"] = modified
		}
	}
	request := backend.WithBody(&r, j.Body)
	if j.mayAskTwice() {
		request = backend.Again(r.Context(), request, j.Body)
	}
	call.Next, call.Request, call.Limit, call.Patient = j.Next, request, j.MaxBody, j.Whole != nil
	return call.Run()
}

// mayAskTwice reports whether a response that spills is of no use to the
// client, whose own request is then passed on.
func (j *Job) mayAskTwice() bool {
	return j.Whole != nil || j.Request.Method == http.MethodHead ||
		slices.ContainsFunc(conditionalFields, func(name string) bool { return j.Request.Header[name] != nil })
}

// streams decides whether a response that cannot be held back goes on to the client.
func (j *Job) streams(response *backend.Response, held holdings, announced cachestatus.Status) bool {
	if old, use := j.assemble(held); response.Status >= http.StatusInternalServerError && old.Entry != nil && use >= policy.UseIfError {
		return false
	}
	switch {
	case j.Announce == nil:
		return false
	case j.Whole != nil && j.Whole(response.Status):
		return false
	case j.Whole == nil && j.mayAskTwice() && (announced.Detail == cachestatus.TooLarge || j.Request.Method == http.MethodHead):
		return false // the backend can answer the client's own request with less
	}
	j.Announce(announced, response.Header)
	return true
}

func (j *Job) failed(response *backend.Response) bool {
	return response.EffectiveStatus() >= http.StatusInternalServerError ||
		response.Spilled == "" && response.Err == nil && j.Rules.FailsCondition(response.Status, j.plainBody(response))
}

// plainBody is for a backend that encodes although it was asked not to.
func (j *Job) plainBody(response *backend.Response) []byte {
	if j.Rules.StoreIf == nil {
		return nil
	}
	plain, _ := backend.Decoded(response.Header, response.Body, j.MaxBody)
	return plain
}

// fallBack serves the old entry in place of a failure. It looks again, since a purge may have come meanwhile.
func (j *Job) fallBack(held holdings, response *backend.Response) (Result, bool) {
	if old, use := j.assemble(held); old.Entry == nil || use < policy.UseIfError {
		return Result{}, false
	}
	current, err := j.find(store.NoLease)
	if err != nil {
		return Result{}, false
	}
	result, use := j.assemble(current)
	result.Status = cachestatus.Status{Forward: cachestatus.Stale, BackendStatus: response.EffectiveStatus(), Detail: cachestatus.ServedStale}
	return result, result.Entry != nil && use >= policy.UseIfError
}

// retire takes the old entry out of use when its successor cannot be stored, or
// it would go on serving stale. A request with credentials speaks only for itself.
func (j *Job) retire(held holdings, successor *backend.Response) {
	h, code := &held[0], successor.EffectiveStatus()
	if h.Entry == nil || h.Lease == nil || j.Credentialed || !policy.Supersedes(code) || j.Unasked && code >= http.StatusMultipleChoices {
		return
	}
	_ = h.Lease.Commit(blankLife, store.Write{Variant: h.slot.Variant, Entry: &store.Entry{}}) // else a purge has taken it, or Redis is away
}

// refreshInBackground renews a stale entry that is being served, if this request got its lease.
func (j *Job) refreshInBackground(held holdings) {
	if !slices.ContainsFunc(held, func(h holding) bool { return h.Lease != nil }) {
		return
	}
	refresh := j.Detached()
	go func() {
		defer j.Report.Recover()
		refresh.fill(nil, held)
	}()
}

// Detached is a copy of the job that can run after its request has ended.
func (j *Job) Detached() *Job {
	// A call goes on for a while after its client has left, and this one's already has.
	gone, leave := context.WithCancel(context.Background())
	leave()
	detached := *j
	detached.Request, detached.Announce = backend.Again(gone, j.Request, j.Body), nil
	return &detached
}

// passing is a response that is not stored, as an entry.
func passing(response *backend.Response, why cachestatus.Detail) Result {
	if response.Err != nil || response.Status == 0 {
		return Result{Relay: response.Relay, Reply: reply.Reply{Status: cachestatus.Status{Detail: why}}}
	}
	header := response.Header.Clone()
	entry := &store.Entry{Status: response.Status, Body: response.Body, ETag: header.Get("Etag"), Trailer: store.FieldsOf(response.Trailer)}
	delete(header, "Etag")
	delete(header, "Content-Length")
	entry.Header = store.FieldsOf(header)
	return Result{Reply: reply.Reply{Entry: entry, Status: cachestatus.Status{Detail: why}}}
}

// Direct asks the backend without the store, for a caller that has to see the response even when it bypasses.
func (j *Job) Direct(client http.ResponseWriter, why cachestatus.Detail) Result {
	bypassed := cachestatus.Bypassed(why)
	response := j.Ask(client, nil, func(response *backend.Response, _ cachestatus.Detail) bool {
		return j.streams(response, holdings{{}}, bypassed)
	})
	var result Result
	switch {
	case response.Streamed:
		return Result{Relay: response.Relay, Streamed: true}
	case response.Spilled == "":
		result = passing(response, why)
	}
	result.Status = bypassed
	return result
}
