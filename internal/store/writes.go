package store

import (
	"context"
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// ShortWrite is how long AwaitWritesTo assumes that an open write may change any entry. After that, the write counts
// only for what it is expected to purge, so that an upload or a stream does not hold up waits for other entries.
const ShortWrite = 5 * time.Second

// WriteTracker knows which writes are at the backend.
type WriteTracker interface {
	// BeginWrite notes that a write is on its way to the backend. The name is for reports. The caller must End it.
	BeginWrite(name string) *OpenWrite
	// OpenWrites lists the names of this node's open writes.
	OpenWrites() []string
	// Drain returns once each write that this node began before now has ended.
	Drain(ctx context.Context) error
	// AwaitWritesTo waits for the writes, on any node, that are open now and may purge an entry with this key or one of
	// these marks.
	AwaitWritesTo(ctx context.Context, key string, marks ...[]string) error
}

// Writes are this node's open writes. For a single node, they are the whole WriteTracker.
type Writes struct {
	// Fence returns once Fenced is true, on every node that uses the cache, for all that a purge names.
	// With Redis away it returns at once. The store sets it.
	Fence func(expected *invalidate.Purge) (lift func())

	mu   sync.Mutex
	open map[*OpenWrite]struct{} // nil until the first write
}

// BeginWrite implements WriteTracker.
func (w *Writes) BeginWrite(name string) *OpenWrite {
	write := &OpenWrite{writes: w, name: name, began: time.Now()}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open == nil {
		w.open = map[*OpenWrite]struct{}{}
	}
	w.open[write] = struct{}{}
	return write
}

// OpenWrites implements WriteTracker.
func (w *Writes) OpenWrites() (names []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for write := range w.open {
		names = append(names, write.name)
	}
	return names
}

// EverBegun reports whether there has been any write.
func (w *Writes) EverBegun() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.open != nil
}

// Oldest is when the oldest open write began, or else now.
func (w *Writes) Oldest() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	oldest := time.Now()
	for write := range w.open {
		if write.began.Before(oldest) {
			oldest = write.began
		}
	}
	return oldest
}

// Expected is what the open writes that began before a time could purge.
func (w *Writes) Expected(before time.Time) *invalidate.Purge {
	w.mu.Lock()
	defer w.mu.Unlock()
	expected := new(invalidate.Purge)
	for write := range w.open {
		if !write.began.Before(before) {
			continue
		}
		if purge := write.expectedPurge(); purge != nil {
			expected.Merge(purge)
		}
	}
	return expected
}

// Drain implements WriteTracker.
func (w *Writes) Drain(ctx context.Context) error {
	asked := time.Now()
	return Until(ctx, func() bool { return !w.Oldest().Before(asked) })
}

// AwaitWritesTo implements WriteTracker.
func (w *Writes) AwaitWritesTo(ctx context.Context, key string, marks ...[]string) error {
	asked := time.Now()
	return Until(ctx, func() bool {
		if time.Since(asked) < ShortWrite {
			return !w.Oldest().Before(asked)
		}
		return !w.Expected(asked).Covers(key, marks...)
	})
}

// Until polls a condition every 10 ms. It is for waits that are rare and never on the path of a hit.
func Until(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}
