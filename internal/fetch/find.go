package fetch

import (
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// slotState is what the store has for one of a read's slots.
type slotState struct {
	store.Found
	slot  store.Slot   // with the variant that a signpost has led to
	base  keys.Variant // the variant before following the signpost
	fresh bool
	// passed counts the entries that the lookup has skipped, because an aspect showed them to be for other clients.
	passed int
}

func (s *slotState) release() {
	if s.Lease != nil {
		s.Lease.Release()
		s.Lease = nil
	}
}

// atSignpost reports whether the lookup has found a signpost that is still to be followed.
func (s *slotState) atSignpost() bool {
	return s.Entry != nil && s.Entry.IsSignpost() && s.Entry.Vary != nil && s.slot.Variant == s.base
}

type slotStates []slotState

func (states slotStates) release() {
	for i := range states {
		states[i].release()
	}
}

func (states slotStates) leased() bool {
	return slices.ContainsFunc(states, func(s slotState) bool { return s.Lease != nil })
}

// forward is the reason for asking the backend: a miss if any slot is empty, and otherwise a stale entry.
func (states slotStates) forward() cachestatus.Forward {
	if slices.ContainsFunc(states, func(s slotState) bool { return s.Entry == nil }) {
		return cachestatus.Miss
	}
	return cachestatus.Stale
}

// blocked returns the slot to wait for, or nil. That is the first slot without a fresh entry, if another request is
// filling it.
func (states slotStates) blocked() *slotState {
	first := slices.IndexFunc(states, func(s slotState) bool { return !s.fresh })
	if first < 0 || states[first].Busy == "" {
		return nil
	}
	return &states[first]
}

// find looks up each slot, and leases those that need a fill.
func (r *Read) find(maxAge time.Duration) (slotStates, error) {
	states := make(slotStates, len(r.Slots))
	for i, slot := range r.Slots {
		states[i] = slotState{slot: slot, base: slot.Variant}
		if err := r.lookup(&states[i], maxAge); err != nil {
			states.release()
			return nil, err
		}
		if states[:i+1].blocked() != nil {
			// Lease no later slot. Otherwise two requests could each hold the lease that the other waits for.
			maxAge = store.NoLease
		}
	}
	if why := r.bypassesAny(states); why != "" {
		states.release()
		return nil, bypassError(why)
	}
	return states, nil
}

// bypassError says that the store holds an entry which the request may neither use nor replace.
type bypassError cachestatus.Detail

func (e bypassError) Error() string { return "the request bypasses the cache: " + string(e) }

func (r *Read) bypassesAny(states slotStates) cachestatus.Detail {
	for i := range states {
		if states[i].Entry == nil {
			continue
		}
		if why := r.bypasses(states[i].Entry); why != "" {
			return why
		}
	}
	return ""
}

// lookup finds one slot's entry, past any signposts and entries for other clients. If that entry is not fresh, it gets
// the lease or the name of the fill that holds it.
func (r *Read) lookup(state *slotState, maxAge time.Duration) (err error) {
	asked := maxAge
	for {
		state.Found, err = r.Store.Lookup(&state.slot, asked)
		if err != nil {
			return err
		}
		if r.moveOn(state) {
			asked = maxAge
			continue
		}
		if !r.mayUse(state.Entry) || r.unsuited(state.Entry) != nil {
			state.Entry = nil
		}
		state.fresh = r.judgeSlot(state, r.Now(), new(reply.Reply)) == policy.UseAsIs
		if state.fresh || state.Lease != nil || state.Busy != "" || asked <= 0 {
			return nil
		}
		asked = 0 // the store thought the entry usable and gave no lease, so ask for one
	}
}

// moveOn points a state at the next place to look, if it has found a signpost or an entry for other clients.
func (r *Read) moveOn(state *slotState) bool {
	if state.atSignpost() {
		state.release()
		state.slot.Variant = r.varying(state.base, state.Entry.Vary)
		return true
	}
	unsuited := r.unsuited(state.Entry)
	// A prefetch overwrites an entry for other clients, since a prefetched entry serves them too.
	if unsuited == nil || r.Prefetch || state.passed == len(aspects) {
		return false
	}
	state.release()
	state.passed++
	state.base = unsuited.narrow(state.base, &r.Query)
	state.slot.Variant = state.base
	return true
}

// leaseRest leases the parts that are still fresh, so that one fetch renews them all.
func (r *Read) leaseRest(states slotStates) {
	if r.Parts == nil {
		return
	}
	for i := range states {
		state := &states[i]
		if state.Lease == nil && state.Busy == "" {
			_ = r.lookup(state, 0) // without the lease, that part is not stored
		}
	}
}
