package backend

import (
	"net/http"
	"slices"
	"time"
)

// slowClient is how long a client may keep the cache waiting before it counts as slow.
const slowClient = 250 * time.Millisecond

// awaitStreaming reports false if the call ends first.
func (w *writer) awaitStreaming() bool {
	select {
	case <-w.streaming:
	case <-w.ctx.Done():
	}
	return isClosed(w.streaming)
}

// startStreaming sends what has been held back.
func (w *writer) startStreaming(collect bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer close(w.streaming)
	response := &w.response
	response.Streamed = true
	response.Collected = collect
	mergeHeader(w.Client.Header(), response.Header)
	w.Client.WriteHeader(response.Status)
	_ = w.send(response.Body) // the next Write reports a failure
	if !collect {
		w.stopCollecting()
	}
	if collect && !w.finished {
		w.timers = append(w.timers, time.AfterFunc(LongHold-time.Since(response.Arrived), w.endIfDeserted))
	}
}

func (w *writer) stream(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.written += int64(len(data))
	if w.response.Collected && (w.written > w.Limit || !w.makeRoom(w.written)) {
		w.stopCollecting()
	}
	if w.response.Collected {
		w.response.Body = append(w.response.Body, data...)
	}
	if err := w.send(data); err != nil && !w.outlivesClient() {
		w.stopCollecting()
		return 0, err
	}
	return len(data), nil
}

// send leaves the last byte of a promised length to Relay, or the client would be done before the cache is.
func (w *writer) send(data []byte) (err error) {
	if last := len(data) - 1; last >= 0 && w.written == w.promised {
		w.response.unsent = slices.Clone(data[last:])
		data = data[:last]
	}
	if len(data) > 0 {
		w.waitForClient(func() { _, err = w.Client.Write(data) })
	}
	if w.response.Slow {
		w.flush()
	}
	return err
}

func (w *writer) stopCollecting() {
	w.Share.giveBack(w.response.Body)
	w.response.Collected = false
	w.response.Body = nil
}

// FlushError is what http.ResponseController calls.
func (w *writer) FlushError() error {
	w.takeHeader(http.StatusOK)
	if w.hasSpilled() && w.awaitStreaming() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.flush()
	}
	return nil
}

// Flush implements http.Flusher.
func (w *writer) Flush() { _ = w.FlushError() }

func (w *writer) flush() {
	w.waitForClient(func() { _ = http.NewResponseController(w.Client).Flush() })
}

// waitForClient runs a step that blocks while the client does not read. The waits add up, so that
// a client cannot avoid OnSlowClient by reading a little at a time.
func (w *writer) waitForClient(step func()) {
	if w.OnSlowClient == nil {
		step()
		return
	}
	began := time.Now()
	timer := time.AfterFunc(slowClient-w.blocked, w.OnSlowClient)
	step()
	w.blocked += time.Since(began)
	if !timer.Stop() {
		w.OnSlowClient = nil
	}
}
