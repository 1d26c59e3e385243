// Package fetch is the read-through: find an entry, wait for the fill in
// progress, or fetch from the backend and store.
package fetch

import (
	"errors"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// maxWaits bounds how often one request waits, when purges void fill after fill.
const maxWaits = 5

// Reader is how one route or gate reads through the cache.
type Reader struct {
	Store  store.Store
	Now    func() time.Time
	Report *telemetry.Telemetry

	Code        string
	Rules       policy.Rules
	MaxBody     int64
	Strip       keys.Globs // in lower case
	Encode      []string
	BodyOnly    bool // no header is stored, and so none varies
	FillSeconds prometheus.Observer
	Changes     *telemetry.Changes
}

// Parts divides a response among several slots.
type Parts interface {
	// Split makes one entry for each slot, or reports that the response cannot be divided.
	Split(whole *store.Entry) ([]*store.Entry, bool)
	// Join puts the response together, or reports that these parts do not determine it.
	Join(parts []*store.Entry) (*store.Entry, bool)
}

// Job is one request's read.
type Job struct {
	*Reader
	Next    caddyhttp.Handler
	Request *http.Request
	Body    []byte // the request's, already read

	// Slots has one slot, unless Parts is set. The first is the most personal.
	Slots   []store.Slot
	Parts   Parts
	Demands policy.Demands
	// Credentialed requests may use and store only what the backend marked public.
	Credentialed bool
	// Unasked is set for a prefetch, whose failure says nothing of what a client would get.
	Unasked bool
	// Unchanged, if set, must still hold after the fetch for its response to be stored.
	Unchanged func() bool

	// Whole, if set, says which responses the caller has to see whole. Those
	// are waited for however slow, and given up if they are too large.
	Whole func(status int) bool
	// Announce is told the status, and completes the header, of a response that is about to stream.
	Announce func(cachestatus.Status, http.Header)
}

// Result is how a Job ended. If it has neither an Entry nor a Relay, the
// caller should pass the request on as it came.
type Result struct {
	reply.Reply
	// Relay ends a response that has streamed, or is an error.
	Relay func(http.ResponseWriter) error
	// Streamed says that the client has had its header.
	Streamed bool
}

// Peek answers from this process's memory, if that holds a fresh response. Only the
// slots' keys and variants are read.
func (j *Job) Peek(into *reply.Reply) bool {
	var space [2]*store.Entry
	now, entries := j.Now(), space[:0]
	*into = reply.Reply{Cached: true, Status: cachestatus.Status{Detail: cachestatus.Memory, TTL: policy.Unlimited}}
	for i := range j.Slots {
		entry := j.Store.Peek(j.Slots[i].Key, j.Slots[i].Variant, now)
		if entry != nil && entry.IsSignpost() {
			entry = j.Store.Peek(j.Slots[i].Key, j.Slots[i].Variant.Varying(entry.Vary, j.Request.Header), now)
		}
		if !j.allowed(entry) || j.judge(entry, now, into) != policy.UseAsIs {
			return false
		}
		entries = append(entries, entry)
	}
	if j.Parts == nil {
		into.Entry = entries[0]
		return true
	}
	var joined bool
	into.Entry, joined = j.Parts.Join(append([]*store.Entry(nil), entries...))
	return joined
}

func (j *Job) allowed(entry *store.Entry) bool {
	return entry != nil && !entry.IsSignpost() && (entry.Terms.Public || !j.Credentialed)
}

// judge says what an entry is good for, and makes the reply as old as its oldest part.
func (j *Job) judge(entry *store.Entry, now time.Time, into *reply.Reply) policy.Use {
	age := entry.Age(now)
	use, lifetime := j.Rules.Use(entry.Terms, age, j.Store.Clock(now), &j.Demands)
	if lifetime-age <= into.Status.TTL {
		into.Age, into.Lifetime, into.Status.TTL = age, lifetime, lifetime-age
	}
	return use
}

// Run reads through the cache. client gets 1xx responses and any that must stream; it may be nil.
func (j *Job) Run(client http.ResponseWriter) Result {
	var waited waits
	for {
		held, err := j.find(j.maxAge())
		if err != nil {
			return j.bypass(err)
		}
		if result, ok := j.answer(held, &waited); ok {
			return result
		}
		busy := held.blocked()
		if busy == nil || !j.mayShare(busy) || !waited.may(busy.slot.Variant) {
			return j.fill(client, held)
		}
		held.release()
		waited.forward = held.forward()
		if j.await(busy, &waited); j.Request.Context().Err() != nil {
			return Result{Relay: clientGone}
		}
	}
}

// mayShare reports whether another request's fill is likely to be of use to this one.
func (j *Job) mayShare(busy *holding) bool {
	switch {
	case j.Demands.Revalidate:
		return false
	case busy.Entry == nil:
		return !j.Credentialed // most answers to such requests are not public
	}
	return busy.Entry.Terms.Lifetime > 0 // or each use needs a validation of its own
}

// clientGone is what reverse_proxy does for a client that has left.
func clientGone(w http.ResponseWriter) error {
	const statusClientClosedRequest = 499
	w.WriteHeader(statusClientClosedRequest)
	return nil
}

// maxAge is the age from which the store should lease an entry along with finding it.
func (j *Job) maxAge() time.Duration {
	if j.Demands.OnlyIfCached {
		return store.NoLease
	}
	return max(j.Rules.TTLAt(j.Store.Clock(j.Now()))-j.Demands.MinFresh, 0)
}

// answer serves what is held, if that is good enough.
func (j *Job) answer(held holdings, waited *waits) (Result, bool) {
	result, use := j.assemble(held)
	switch {
	case result.Entry != nil && use == policy.UseAsIs:
		held.release()
		if waited.count > 0 {
			result.Status = cachestatus.Status{Forward: waited.forward, Collapsed: true}
		}
	case result.Entry != nil && use == policy.UseWhileRevalidating:
		j.refreshInBackground(held)
	case j.Demands.OnlyIfCached: // RFC 9111 section 5.2.1.7
		result = Result{Reply: reply.Reply{Entry: &store.Entry{Status: http.StatusGatewayTimeout}, Status: cachestatus.Status{Forward: cachestatus.Miss, Detail: cachestatus.OnlyIfCached}}}
	default:
		return Result{}, false
	}
	return result, true
}

// assemble makes a hit of what is held, and says what it is good for. It has no Entry if a part is missing.
func (j *Job) assemble(held holdings) (Result, policy.Use) {
	hit := reply.Reply{Cached: true, Status: cachestatus.Status{Detail: cachestatus.Memory, TTL: policy.Unlimited}}
	now, use := j.Now(), policy.UseAsIs
	entries := make([]*store.Entry, 0, 2)
	for i := range held {
		h := &held[i]
		if h.Entry == nil {
			return Result{}, policy.UseToRevalidate
		}
		use, entries = min(use, j.use(h, now, &hit)), append(entries, h.Entry)
		if !h.InMemory {
			hit.Status.Detail = cachestatus.Redis
		}
	}
	if hit.Entry = entries[0]; j.Parts != nil {
		hit.Entry, _ = j.Parts.Join(entries)
	}
	return Result{Reply: hit}, use
}

func (j *Job) use(h *holding, now time.Time, into *reply.Reply) policy.Use {
	if h.Entry == nil {
		return policy.UseToRevalidate
	}
	use := j.judge(h.Entry, now, into)
	if !h.Soft {
		return use
	}
	if j.Rules.ServesOnError(h.Entry.Terms, h.Entry.Age(now), j.Store.Clock(now), &j.Demands) {
		return policy.UseIfError
	}
	return policy.UseToRevalidate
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
	for _, finished := range w.finished {
		if finished == variant {
			return false
		}
	}
	return w.count < maxWaits
}

func (j *Job) await(busy *holding, waited *waits) {
	if j.Store.Await(j.Request.Context(), &busy.slot, busy.Busy) == store.Finished {
		waited.finished = append(waited.finished, busy.slot.Variant)
	}
	waited.count++
}

func (j *Job) bypass(err error) Result {
	return Result{Reply: reply.Reply{Status: cachestatus.Bypassed(j.explain(err))}}
}

func (j *Job) explain(err error) cachestatus.Detail {
	switch {
	case errors.Is(err, store.ErrPurged):
		return cachestatus.Purged
	case errors.Is(err, store.ErrForeign):
		j.Report.Quiet().Warn("a key holds a value that the cache did not write, so its requests bypass: use another prefix, or have the backend drop its own SET",
			zap.String("route", j.Code), zap.String("key", j.Slots[0].Key))
		return cachestatus.ForeignKey
	case errors.Is(err, store.ErrFull):
		j.Report.Quiet().Warn("Redis is out of memory, so nothing new is cached: give it more, or an eviction policy")
		return cachestatus.RedisFull
	}
	return cachestatus.RedisDown
}
