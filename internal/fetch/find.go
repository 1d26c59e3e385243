package fetch

import (
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// holding is what the store has for one of a job's slots.
type holding struct {
	store.Found
	slot  store.Slot   // past any signpost
	base  keys.Variant // before it
	fresh bool
}

func (h *holding) release() {
	if h.Lease != nil {
		h.Lease.Release()
		h.Lease = nil
	}
}

type holdings []holding

func (held holdings) release() {
	for i := range held {
		held[i].release()
	}
}

// forward is why the backend is asked: for a miss if any part is missing.
func (held holdings) forward() cachestatus.Forward {
	for i := range held {
		if held[i].Entry == nil {
			return cachestatus.Miss
		}
	}
	return cachestatus.Stale
}

// blocked is the slot to wait for: the first that needs a fill, if another request is at it.
func (held holdings) blocked() *holding {
	for i := range held {
		if h := &held[i]; !h.fresh {
			if h.Busy == "" {
				return nil
			}
			return h
		}
	}
	return nil
}

// find looks up each slot, and leases those that need a fill.
func (j *Job) find(maxAge time.Duration) (holdings, error) {
	held := make(holdings, len(j.Slots))
	for i := range held {
		held[i].slot, held[i].base = j.Slots[i], j.Slots[i].Variant
		if err := j.lookup(&held[i], maxAge); err != nil {
			held.release()
			return nil, err
		}
		if held[:i+1].blocked() != nil {
			maxAge = store.NoLease // or two requests might each hold what the other needs
		}
	}
	return held, nil
}

func (j *Job) lookup(h *holding, maxAge time.Duration) (err error) {
	for asked := maxAge; ; {
		if h.Found, err = j.Store.Lookup(&h.slot, asked); err != nil {
			return err
		}
		if h.Entry != nil && h.Entry.IsSignpost() && h.Entry.Vary != nil && h.slot.Variant == h.base {
			h.release()
			h.slot.Variant, asked = h.base.Varying(h.Entry.Vary, j.Request.Header), maxAge
			continue
		}
		if !j.allowed(h.Entry) {
			h.Entry = nil
		}
		h.fresh = j.use(h, j.Now(), new(reply.Reply)) == policy.UseAsIs
		if h.fresh || h.Lease != nil || h.Busy != "" || asked <= 0 {
			return nil
		}
		asked = 0 // the store took it for usable, but it is not
	}
}

// leaseRest leases the parts that are still fresh, so that one fetch renews them all.
func (j *Job) leaseRest(held holdings) {
	for i := range held {
		if h := &held[i]; j.Parts != nil && h.Lease == nil && h.Busy == "" {
			_ = j.lookup(h, 0) // without the lease, that part is not stored
		}
	}
}
