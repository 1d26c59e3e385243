package store

import (
	"context"
	"sync"
	"time"
)

// Writes are the requests that are changing something at the backend now.
type Writes struct {
	mu   sync.Mutex
	open map[*time.Time]struct{} // by when they began
}

// BeginWrite implements Store.
func (w *Writes) BeginWrite() (end func()) {
	began := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open == nil {
		w.open = map[*time.Time]struct{}{}
	}
	w.open[&began] = struct{}{}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.open, &began)
	}
}

// Oldest is when the oldest open write began, or else now.
func (w *Writes) Oldest() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	oldest := time.Now()
	for began := range w.open {
		if began.Before(oldest) {
			oldest = *began
		}
	}
	return oldest
}

// Drain implements Store.
func (w *Writes) Drain(ctx context.Context) error {
	asked := time.Now()
	return Until(ctx, func() bool { return !w.Oldest().Before(asked) })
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
