package fetch

import (
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// keep stores a response if it may be, and makes the reply to the request that fetched it.
func (r *Read) keep(response *backend.Response, states slotStates, delay time.Duration) Result {
	switch {
	case response.Spilled != "":
		return passOn(cachestatus.Status{Detail: response.Spilled})
	case response.CutShort():
		return r.notStored(response, cachestatus.CutShort)
	case response.Err != nil || response.Status == 0:
		return r.notStored(response, cachestatus.Failed)
	}
	now := r.Store.Clock(r.Now())
	terms, reason := r.admit(response, now, delay)
	if reason != "" {
		return r.notStored(response, reason)
	}
	groups, known := r.groupsOf(response)
	switch {
	case !known:
		return r.notStored(response, cachestatus.Groups)
	case r.isFenced(groups):
		return r.notStored(response, cachestatus.Writing)
	case !states.leased():
		return r.notStored(response, cachestatus.Busy)
	}
	entry, own := r.entryOf(response, now)
	entry.Terms = terms
	entry.Groups = groups
	entry, reason = r.commit(entry, states)
	if reason != "" {
		return r.notStored(response, reason)
	}
	return Result{Kind: Entry, Reply: reply.Reply{
		Entry:    withWholeTrailer(entry, response),
		Own:      own,
		Status:   cachestatus.Status{Stored: true},
		Cached:   true,
		Age:      terms.InitialAge,
		Lifetime: r.Rules.Lifetime(terms, now),
	}}
}

// withWholeTrailer returns the entry with all the response's trailers. The client that fetched it also gets those that
// are not stored.
func withWholeTrailer(entry *store.Entry, response *backend.Response) *store.Entry {
	if response.Trailer == nil {
		return entry
	}
	fetched := *entry
	fetched.Trailer = store.FieldsOf(response.Trailer)
	return &fetched
}

// commit stores the entry, or its parts. It returns the entry with the body and tag that later hits will have.
func (r *Read) commit(entry *store.Entry, states slotStates) (*store.Entry, cachestatus.Detail) {
	parts, seen := r.split(entry, states)
	if parts == nil {
		return nil, cachestatus.Rows
	}
	if r.Session != nil && !r.Session.Unchanged() {
		return nil, cachestatus.SessionChanged
	}
	var failure cachestatus.Detail
	stored := false
	// The first part goes last, so that those who wait for it find the others.
	for i := len(states) - 1; i >= 0; i-- {
		lease := states[i].Lease
		if lease == nil {
			continue
		}
		r.noteAsker(parts[i])
		err := lease.Commit(r.Rules.Retention(entry.Terms), r.putsOf(parts[i], states[i].base)...)
		if err != nil {
			failure = r.detailOf(err)
			continue
		}
		stored = true
	}
	if !stored {
		return nil, failure
	}
	r.noteFill(states, seen)
	return seen, ""
}

// noteFill feeds the advice of status: how often a response changes, and how often a purge removed one that had not.
func (r *Read) noteFill(states slotStates, entry *store.Entry) {
	now := r.Now()
	last, known := r.changes.Saw(states[0].slot.Variant, entry.ETag, now)
	gone := slices.ContainsFunc(states, func(s slotState) bool { return s.Entry == nil || s.Soft })
	if known && gone && now.Sub(last.At) < r.Rules.Lifetime(entry.Terms, r.Store.Clock(now)) {
		r.Telemetry.Advice.Refilled(r.Code, last.At, last.Digest != entry.ETag)
	}
}

// putsOf lists what to store for an entry. A response with Vary takes two writes: a signpost at the request's
// variant, and the entry at the variant that also covers the Vary headers.
func (r *Read) putsOf(entry *store.Entry, base keys.Variant) []store.Put {
	if entry.Vary == nil {
		return []store.Put{{Variant: base, Entry: entry}}
	}
	return []store.Put{
		{Variant: base, Entry: &store.Entry{Vary: entry.Vary}},
		{Variant: r.varying(base, entry.Vary), Entry: entry},
	}
}
