package store

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// longestWait keeps a backend call that hangs from holding up all later requests.
const longestWait = 30 * time.Second

// Fill is a fetch in progress, here or on another node, that requests can wait for.
type Fill struct {
	slot    *Slot
	seen    time.Time // first, by this node
	done    chan struct{}
	outcome Outcome // set before done is closed

	// Guarded by Fills.mu.
	onVoid  func()
	watched bool
}

// Fills are those that this node runs or waits for, by lease.
type Fills struct {
	mu   sync.Mutex
	byID map[string]*Fill
}

func (f *Fills) open(id string, slot *Slot) *Fill {
	if f.byID == nil {
		f.byID = map[string]*Fill{}
	}
	if f.byID[id] == nil {
		f.byID[id] = &Fill{slot: slot, seen: time.Now(), done: make(chan struct{})}
	}
	return f.byID[id]
}

// Lead registers a fill of this node; onVoid, which must not block, is called if a purge ends it.
func (f *Fills) Lead(id string, slot *Slot, onVoid func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.open(id, slot).onVoid = onVoid
}

// Follow returns a fill to wait for, and whether the caller must watch it: as the first to wait for another node's.
func (f *Fills) Follow(id string, slot *Slot) (followed *Fill, first bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	followed = f.open(id, slot)
	first, followed.watched = !followed.watched && followed.onVoid == nil, true
	return followed, first
}

// End wakes those who wait for a fill.
func (f *Fills) End(id string, outcome Outcome) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.endLocked(id, outcome)
}

func (f *Fills) endLocked(id string, outcome Outcome) {
	if ended := f.byID[id]; ended != nil {
		delete(f.byID, id)
		ended.outcome = outcome
		close(ended.done)
	}
}

// Void ends the fills that a purge names, so that nobody waits for an answer that cannot be stored.
func (f *Fills) Void(purge *invalidate.Notice) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, open := range f.byID {
		if purge.All || slices.Contains(purge.Keys, open.slot.Key) ||
			slices.ContainsFunc(open.slot.Marks, func(mark string) bool { return slices.Contains(purge.Marks, mark) }) {
			if open.onVoid != nil {
				open.onVoid()
			}
			f.endLocked(id, Voided)
		}
	}
}

// Done is closed when the fill has ended.
func (f *Fill) Done() <-chan struct{} { return f.done }

// Wait returns when the fill or the context ends, or the fill is too old to wait for.
func (f *Fill) Wait(ctx context.Context) Outcome {
	select {
	case <-f.done:
		return f.outcome
	case <-ctx.Done():
	case <-time.After(longestWait - time.Since(f.seen)):
	}
	return Finished
}
