package backend

import (
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
)

const (
	// shortHold is how long after its header a response is usually held back.
	shortHold = 100 * time.Millisecond
	// LongHold is how long after its header a response is held back, or waited for, where its end is worth a wait.
	LongHold = time.Second
)

// checkHoldLater is called with the lock held.
func (w *writer) checkHoldLater() {
	before := w.written
	w.timers = append(w.timers, time.AfterFunc(shortHold, func() { w.checkHold(before) }))
}

// checkHold spills a body that is still arriving, unless there is a reason to wait for its end.
func (w *writer) checkHold(writtenBefore int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	left := LongHold - time.Since(w.response.Arrived)
	switch {
	case w.finished || w.response.Spilled != "":
	case left > 0 && (w.WantsBody || w.endsWithin(left, w.written-writtenBefore)):
		w.checkHoldLater()
	default:
		w.response.Slow = true
		w.spill(cachestatus.Streaming)
	}
}

// endsWithin tells a body that is only large from one that streams: it has a Content-Length, and at its pace of the
// last shortHold it ends in time. One that has not begun counts too, since its client has nothing to read yet.
func (w *writer) endsWithin(left time.Duration, pace int64) bool {
	if w.promised > 0 && w.written == 0 {
		return true
	}
	return w.promised >= SmallBody && w.promised-w.written <= pace*int64(left/shortHold)
}
