package store

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// ShortWrite is how long any write is taken to be changing any entry. After that it counts only for what it is
// expected to purge, so that an upload or a stream holds up no wait for other entries.
const ShortWrite = 5 * time.Second

// WriteTracker knows which writes are at the backend.
type WriteTracker interface {
	// BeginWrite notes that a write is on its way to the backend.
	BeginWrite() (end func())
	// ExpectPurge notes what an open write could purge, until that write ends. The scope must not change meanwhile.
	ExpectPurge(scope *invalidate.Purge) (end func())
	// Drain returns once each write that this node began before now has ended.
	Drain(ctx context.Context) error
	// AwaitWritesTo returns once no write that any node began before now may still purge an entry with this key
	// or one of these marks: each has ended, or has run for ShortWrite and is not expected to.
	AwaitWritesTo(ctx context.Context, key string, marks ...[]string) error
}

// Writes are the requests that are changing something at the backend now.
// On their own they are the WriteTracker of a single node.
type Writes struct {
	mu   sync.Mutex
	open map[*openWrite]struct{}
}

type openWrite struct {
	began time.Time
	scope *invalidate.Purge // nil if it is not known
}

// BeginWrite implements WriteTracker.
func (w *Writes) BeginWrite() (end func()) { return w.ExpectPurge(nil) }

// ExpectPurge implements WriteTracker.
func (w *Writes) ExpectPurge(scope *invalidate.Purge) (end func()) {
	write := &openWrite{began: time.Now(), scope: scope}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open == nil {
		w.open = map[*openWrite]struct{}{}
	}
	w.open[write] = struct{}{}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.open, write)
	}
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
		if write.scope != nil && write.began.Before(before) {
			expected.Merge(write.scope)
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
		return !Covers(w.Expected(asked).Notice(), key, marks...)
	})
}

// Covers reports whether a scope names an entry with this key and these marks.
func Covers(scope *invalidate.Notice, key string, marks ...[]string) bool {
	return reaches(scope, &Slot{Key: key, Marks: slices.Concat(marks...)})
}

// Until polls, for waits that are rare and off the path of a hit.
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
