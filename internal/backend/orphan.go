package backend

import (
	"net/http"
	"time"
)

const (
	// MaxOrphans bounds the fills of this process that go on although nobody waits for them.
	MaxOrphans = 64
	// orphanCheck is how often a call that has lost its client asks whether others still wait for it.
	orphanCheck = 250 * time.Millisecond
)

var orphans = make(chan struct{}, MaxOrphans)

// Orphan says what becomes of a call whose client leaves before the response is whole.
type Orphan uint8

// The fates of a call without a client. None goes on for longer than detachLimit.
const (
	// GoOn is for a write, whose purge has to follow its end.
	GoOn Orphan = iota
	// GoOnIfRoom is for a fill: it goes on while it is awaited, or as one of MaxOrphans.
	GoOnIfRoom
	// End is for a response that only its client has a use for.
	End
)

func (w *writer) onClientLeft() {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.finished: // the response is the caller's by now
	case w.Client == nil, w.response.Streamed && !w.outlivesClient():
		w.cancel()
	default:
		w.timers = append(w.timers, time.AfterFunc(detachLimit, w.cancel))
		w.decideFate()
	}
}

// outlivesClient reports whether a stream goes on without its client. A fill whose length is unknown may never end,
// so it goes on only while others may be waiting for it.
func (w *writer) outlivesClient() bool {
	if w.response.Collected {
		return w.promised > 0 || time.Since(w.response.Arrived) < LongHold
	}
	return w.Persistent && !w.endless
}

// endIfDeserted ends a stream that has lost its client, unless it outlives it.
func (w *writer) endIfDeserted() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.finished && w.Request.Context().Err() != nil && !w.outlivesClient() {
		w.cancel()
	}
}

func (w *writer) decideFate() {
	switch {
	case w.Orphan == GoOn:
	case w.Orphan == End:
		w.drop()
	case w.Awaited != nil && w.Awaited():
		w.timers = append(w.timers, time.AfterFunc(orphanCheck, w.decideFateAgain))
	default:
		select {
		case orphans <- struct{}{}:
			w.orphaned = true
		default:
			w.drop()
		}
	}
}

func (w *writer) decideFateAgain() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.finished {
		w.decideFate()
	}
}

func (w *writer) dropUnlessAnswered() (dropped bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.finished && w.response.Status == 0 {
		w.drop()
	}
	return w.dropped
}

func (w *writer) drop() {
	w.dropped = true
	w.cancel()
}

// markDropped keeps whatever a handler wrote as it was cancelled from passing for the backend's response.
func (r *Response) markDropped() {
	r.Status = StatusClientClosedRequest
	r.Header = http.Header{}
	r.Body = nil
	r.Spilled = ""
}
