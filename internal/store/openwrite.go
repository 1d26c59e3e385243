package store

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// LongestFence is how long one write keeps reads from the cache.
const LongestFence = 30 * time.Second

// OpenWrite is a write from when it arrives until its purge is done.
// Shutdown waits for it, verify takes it for the cause of a difference, and it holds the write's fence.
type OpenWrite struct {
	writes   *Writes
	name     string
	began    time.Time
	expected atomic.Pointer[func() *invalidate.Purge] // nil if it is not known
	// purgedEarly is for TakePurgedEarly. It is guarded by writes.mu.
	purgedEarly invalidate.Purge

	mu     sync.Mutex // guards the fence, and is held while that is raised or lifted
	lifted bool
	lift   func() // nil unless the fence stands
	limit  *time.Timer
}

// Name is the name that the write began with.
func (w *OpenWrite) Name() string { return w.name }

// Expect says what the write could purge. The purge must not change afterwards.
func (w *OpenWrite) Expect(purge *invalidate.Purge) {
	w.ExpectLazily(func() *invalidate.Purge { return purge })
}

// ExpectLazily is Expect for a purge that is worked out when it is first needed, on any goroutine.
// Without a fence, only a write that lasts for seconds needs it.
func (w *OpenWrite) ExpectLazily(workOut func() *invalidate.Purge) {
	w.expected.Store(new(sync.OnceValue(workOut)))
}

// expectedPurge is nil if it is not known.
func (w *OpenWrite) expectedPurge() *invalidate.Purge {
	if get := w.expected.Load(); get != nil {
		return (*get)()
	}
	return nil
}

// Fence keeps reads of what the write is expected to purge away from the cache, on all nodes, until Lift or End.
// It does nothing after those. A fence that has stood for LongestFence is lifted anyway; the write may have
// committed by then, so expire is called first, and must purge what it is given.
func (w *OpenWrite) Fence(expire func(expected *invalidate.Purge)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	expected := w.expectedPurge()
	if w.lifted || w.lift != nil || expected == nil || expected.Size() == 0 {
		return
	}
	w.lift = w.writes.Fence(expected)
	w.limit = time.AfterFunc(LongestFence, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !w.lifted {
			expire(expected)
			w.liftLocked()
		}
	})
}

// Lift ends the fence. The caller purges first, if the write calls for it.
func (w *OpenWrite) Lift() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.liftLocked()
}

func (w *OpenWrite) liftLocked() {
	if w.lift != nil {
		w.limit.Stop()
		w.lift()
		w.lift = nil
	}
	w.lifted = true
	w.expected.Store(nil)
}

// End lifts the fence if it still stands, and forgets the write.
func (w *OpenWrite) End() {
	w.Lift()
	w.writes.mu.Lock()
	defer w.writes.mu.Unlock()
	delete(w.writes.open, w)
}
