package fetch

import (
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// Parts divides a response among several slots.
type Parts interface {
	// Split makes one entry for each slot, or reports that the response cannot be divided.
	Split(whole *store.Entry) ([]*store.Entry, bool)
	// Join puts the response together, or reports that these parts do not determine it.
	Join(parts []*store.Entry) (*store.Entry, bool)
	// Compare checks new parts against the stored ones, and may change the new ones. If two viewers got different
	// values for a shared row, it returns the name of that JSON member. replaces says that the new shared part, which
	// is the last, will be stored.
	Compare(parts, held []*store.Entry, replaces bool) (member string)
}

// split makes one entry for each slot. It also returns them joined again, which is what later hits will send. Both are
// nil if the response cannot be divided.
func (r *Read) split(entry *store.Entry, states slotStates) (parts []*store.Entry, seen *store.Entry) {
	if r.Parts == nil {
		return []*store.Entry{entry}, entry
	}
	parts, ok := r.Parts.Split(entry)
	if !ok {
		return nil, nil
	}
	r.compareParts(parts, states)
	joined, ok := r.Parts.Join(parts)
	if !ok {
		joined = entry
	}
	seen = reply.WithBody(entry, joined.Body)
	seen.Header = reply.Undated(seen.Header)
	return parts, seen
}

// compareParts warns if this viewer got other shared rows than those stored, with no purge in between. Such rows must
// not be served to other viewers.
func (r *Read) compareParts(parts []*store.Entry, states slotStates) {
	held := make([]*store.Entry, len(states))
	for i := range states {
		if r.isCurrent(&states[i]) {
			held[i] = states[i].Entry
		}
	}
	replaces := states[len(states)-1].Lease != nil
	if member := r.Parts.Compare(parts, held, replaces); member != "" {
		r.Telemetry.Quiet().Warn(
			"viewers of route "+r.Code+" disagree on a shared row, so the shared part was dropped: "+
				"if the member depends on the viewer, replace personal with a viewer param under the class-wide key; "+
				"if a write changed it, add its purge_on",
			zap.String("member", member))
	}
}

// isCurrent reports whether a part is neither purged nor past its TTL, whatever this client demands.
func (r *Read) isCurrent(state *slotState) bool {
	if state.Entry == nil || state.Soft || r.Prefetch {
		return state.fresh
	}
	now := r.Now()
	use, _ := r.Rules.Use(state.Entry.Terms, state.Entry.Age(now), r.Store.Clock(now), new(policy.Demands))
	return use == policy.UseAsIs
}
