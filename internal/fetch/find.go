package fetch

import (
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// slotState is what the store has for one of a read's slots.
type slotState struct {
	store.Found
	slot  store.Slot   // past any signpost
	base  keys.Variant // before it
	fresh bool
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

// forward is why the backend is asked: for a miss if any part is missing.
func (states slotStates) forward() cachestatus.Forward {
	if slices.ContainsFunc(states, func(s slotState) bool { return s.Entry == nil }) {
		return cachestatus.Miss
	}
	return cachestatus.Stale
}

// blocked is the slot to wait for: the first that needs a fill, if another request is at it.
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
			maxAge = store.NoLease // or two requests might each hold what the other needs
		}
	}
	return states, nil
}

func (r *Read) lookup(state *slotState, maxAge time.Duration) (err error) {
	asked := maxAge
	for {
		if state.Found, err = r.Store.Lookup(&state.slot, asked); err != nil {
			return err
		}
		if state.atSignpost() {
			state.release()
			state.slot.Variant = state.base.Varying(state.Entry.Vary, r.Request.Header)
			asked = maxAge
			continue
		}
		if !r.mayUse(state.Entry) {
			state.Entry = nil
		}
		state.fresh = r.judgeSlot(state, r.Now(), new(reply.Reply)) == policy.UseAsIs
		if state.fresh || state.Lease != nil || state.Busy != "" || asked <= 0 {
			return nil
		}
		asked = 0 // the store took it for usable, but it is not
	}
}

// leaseRest leases the parts that are still fresh, so that one fetch renews them all.
func (r *Read) leaseRest(states slotStates) {
	if r.Parts == nil {
		return
	}
	for i := range states {
		if state := &states[i]; state.Lease == nil && state.Busy == "" {
			_ = r.lookup(state, 0) // without the lease, that part is not stored
		}
	}
}
