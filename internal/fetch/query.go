package fetch

import (
	"net/http"
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// Coverage is what a route's variants tell apart.
type Coverage interface {
	// CoversHeader reports whether each value of a request header has its own variant.
	CoversHeader(name string) bool
	// CoversQuery reports whether each value of a query name is sure to have its own variant.
	CoversQuery(name string) bool
	// Varying narrows a variant by the request headers that a response's Vary names.
	Varying(v keys.Variant, names []string, request http.Header) keys.Variant
	// IsSetLater reports whether Caddy sets a request header after the directive, from a value outside the variant.
	IsSetLater(name string) bool
	// Sent reports whether a request holds a value, and whether it does so in a part that counts in its variant.
	Sent(request *http.Request, value string) (sent, inVariant bool)
}

// Fence stands while a write is under way.
type Fence interface {
	// Covers reports whether the write could purge an entry that is in these groups.
	Covers(groups []string) bool
}

// Query is what one request asks of the cache. It is all that a hit from memory needs.
type Query struct {
	*Reader
	Request *http.Request

	// Slots has one slot, unless Parts is set. The first is the most personal.
	Slots   []store.Slot
	Parts   Parts
	Demands policy.Demands
	// Credentialed requests may use and store only what the backend marked public.
	Credentialed bool
	// Prefetch says that a prefetch is asking, not a client. Its entry serves every request, and its failure says
	// nothing about what a client would get.
	Prefetch bool
	// Narrowing is a digest of further things that tell requests apart, but that a prefetched entry overrules.
	Narrowing string
	// Coverage is nil for a gate.
	Coverage Coverage
	// Fence is nil unless one stood when the read began. What it covers is not served, replaced or stored.
	Fence Fence
}

// Peek answers from this process's memory, if that holds a fresh response. It does not read the slots' marks, so the
// caller can put off computing them.
func (q *Query) Peek() (hit reply.Reply, found bool) {
	var space [2]*store.Entry
	entries := space[:0]
	now := q.Now()
	hit = newHit()
	for i := range q.Slots {
		entry := q.peekSlot(&q.Slots[i], now)
		if !q.mayUse(entry) || q.bypasses(entry) != "" || q.judge(entry, now, &hit) != policy.UseAsIs {
			return hit, false
		}
		entries = append(entries, entry)
	}
	if q.Parts == nil {
		hit.Entry = entries[0]
		return hit, true
	}
	hit.Entry, found = q.Parts.Join(slices.Clone(entries)) // without the clone, space would escape to the heap
	return hit, found
}

// peekSlot finds a slot's entry in memory. It follows signposts, and skips the entries that are for other clients.
func (q *Query) peekSlot(slot *store.Slot, now time.Time) *store.Entry {
	base := slot.Variant
	for range len(aspects) + 1 {
		entry := q.Store.Peek(slot.Key, base, now)
		if entry != nil && entry.IsSignpost() {
			entry = q.Store.Peek(slot.Key, q.varying(base, entry.Vary), now)
		}
		unsuited := q.unsuited(entry)
		if unsuited == nil {
			return entry
		}
		base = unsuited.narrow(base, q)
	}
	return nil
}

// varying returns the variant behind a signpost.
func (q *Query) varying(base keys.Variant, names []string) keys.Variant {
	if q.Coverage == nil {
		return base.Varying(names, q.Request.Header)
	}
	return q.Coverage.Varying(base, names, q.Request.Header)
}

func newHit() reply.Reply {
	return reply.Reply{Cached: true, Status: cachestatus.Status{Detail: cachestatus.Memory, TTL: policy.Unlimited}}
}

func (q *Query) mayUse(entry *store.Entry) bool {
	switch {
	case entry == nil || entry.IsSignpost():
		return false
	case q.Credentialed && !entry.Terms.Public:
		return false
	case isRedirect(entry.Status): // entries of the first release may be redirects that loop
		return !q.leadsBack(entry.Header.Values("Location"))
	}
	return true
}

// bypasses gives the reason, if there is one, why this request may neither use nor replace an entry.
func (q *Query) bypasses(entry *store.Entry) cachestatus.Detail {
	switch {
	case q.isFenced(entry.Groups):
		return cachestatus.Writing
	case !q.Prefetch && !reply.Accepts(q.Request.Header, entry.Header.Values("Content-Encoding")):
		return cachestatus.Encoding
	}
	return ""
}

func (q *Query) isFenced(groups []string) bool { return q.Fence != nil && q.Fence.Covers(groups) }

// judge says how an entry may be used now. It also sets the hit's age and lifetime, which for a response in parts are
// those of the part that expires first.
func (q *Query) judge(entry *store.Entry, now time.Time, hit *reply.Reply) policy.Use {
	age := entry.Age(now)
	use, lifetime := q.Rules.Use(entry.Terms, age, q.Store.Clock(now), &q.Demands)
	if left := lifetime - age; left <= hit.Status.TTL {
		hit.Age = age
		hit.Lifetime = lifetime
		hit.Status.TTL = left
	}
	return use
}

// judgeSlot is judge for an entry that may be missing or softly purged.
func (q *Query) judgeSlot(state *slotState, now time.Time, hit *reply.Reply) policy.Use {
	entry := state.Entry
	if entry == nil {
		return policy.UseToRevalidate
	}
	use := q.judge(entry, now, hit)
	switch {
	case !state.Soft:
		return use
	case q.Rules.ServesOnError(entry.Terms, entry.Age(now), q.Store.Clock(now), &q.Demands):
		return policy.UseIfError
	}
	return policy.UseToRevalidate
}

// assemble makes a reply from the entries that were found, and says how it may be used.
// The reply has no entry if they make no whole response.
func (q *Query) assemble(states slotStates) (reply.Reply, policy.Use) {
	hit := newHit()
	use := policy.UseAsIs
	now := q.Now()
	entries := make([]*store.Entry, 0, 2)
	for i := range states {
		state := &states[i]
		if state.Entry == nil {
			return hit, policy.UseToRevalidate
		}
		use = min(use, q.judgeSlot(state, now, &hit))
		entries = append(entries, state.Entry)
		if !state.InMemory {
			hit.Status.Detail = cachestatus.Redis
		}
	}
	if q.Parts == nil {
		hit.Entry = entries[0]
		return hit, use
	}
	joined, ok := q.Parts.Join(entries)
	if !ok {
		return hit, policy.UseToRevalidate
	}
	hit.Entry = joined
	return hit, use
}
