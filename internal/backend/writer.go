package backend

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
)

// maxReserved bounds what a Content-Length alone makes us allocate.
const maxReserved = 1 << 20

var errAbandoned = errors.New("the cache has no use for the rest of this response")

// writer is what the next handler writes to. Caddy's own recorder shares the
// client's header map and has no limit.
type writer struct {
	call   *Call
	header http.Header
	client context.Context
	cancel context.CancelFunc

	mu       sync.Mutex // the timers act from other goroutines
	response Response
	promised int64 // by Content-Length, if a body is to follow
	written  int64
	slow     bool
	finished bool
	timers   []*time.Timer
}

func (w *writer) Header() http.Header { return w.header }

// Unwrap lets http.ResponseController hijack the connection and set deadlines.
func (w *writer) Unwrap() http.ResponseWriter { return w.call.Client }

func (w *writer) WriteHeader(code int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writeHeader(code)
}

func (w *writer) writeHeader(code int) {
	if w.response.Status != 0 {
		return
	}
	if code < http.StatusOK && code != http.StatusSwitchingProtocols {
		w.passInterim(code)
		return
	}
	w.response.Status, w.response.Header, w.response.Arrived = code, w.header.Clone(), time.Now()
	if HasBody(code) && w.call.Request.Method != http.MethodHead {
		w.promised, _ = strconv.ParseInt(w.header.Get("Content-Length"), 10, 64)
	}
	switch {
	case code == http.StatusSwitchingProtocols:
		w.spill(cachestatus.Upgrade)
	case isStream(w.header):
		w.spill(cachestatus.Streaming)
	case w.call.Limit == 0 || w.promised > w.call.Limit:
		w.spill(cachestatus.TooLarge)
	default:
		w.response.Body = make([]byte, 0, min(max(w.promised, 0), maxReserved))
		if !w.call.Patient && w.call.Client != nil {
			w.timers = append(w.timers, time.AfterFunc(patience, w.loseHope))
		}
	}
}

func isStream(header http.Header) bool {
	contentType := strings.ToLower(header.Get("Content-Type"))
	return strings.HasPrefix(contentType, "text/event-stream") || strings.HasPrefix(contentType, "multipart/x-mixed-replace") ||
		strings.HasPrefix(contentType, "application/grpc") || caddyhttp.IsIncremental(header)
}

// passInterim sends a 1xx, whose fields are no part of the final response.
func (w *writer) passInterim(code int) {
	if w.call.Client == nil {
		return
	}
	header := w.call.Client.Header()
	outer := header.Clone()
	MergeHeader(header, w.header)
	w.call.Client.WriteHeader(code)
	clear(header)
	maps.Copy(header, outer)
}

func (w *writer) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writeHeader(http.StatusOK)
	if w.written += int64(len(data)); w.written > w.call.Limit {
		w.spill(cachestatus.TooLarge)
		w.stopCollecting()
	}
	switch {
	case w.response.Spilled == "":
		w.response.Body = append(w.response.Body, data...)
		return len(data), nil
	case !w.response.Streamed:
		return 0, errAbandoned
	case w.response.Collected:
		sent := len(w.response.Body)
		if w.response.Body = append(w.response.Body, data...); w.written == w.promised && len(data) > 0 {
			w.response.unsent = w.response.Body[sent:] // or the client would be done before the entry is stored
			return len(data), nil
		}
	}
	n, err := w.call.Client.Write(data)
	if w.slow {
		w.flush()
	}
	if w.persistent() {
		return len(data), nil
	}
	if err != nil {
		w.stopCollecting()
	}
	return n, err
}

func (w *writer) stopCollecting() { w.response.Collected, w.response.Body = false, nil }

// FlushError is what http.ResponseController calls.
func (w *writer) FlushError() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.writeHeader(http.StatusOK); w.response.Streamed {
		w.flush()
	}
	return nil
}

// Flush implements http.Flusher.
func (w *writer) Flush() { _ = w.FlushError() }

func (w *writer) flush() { _ = http.NewResponseController(w.call.Client).Flush() }

func (w *writer) loseHope() {
	// Outer handlers' writers run here, beyond the reach of net/http's own recover.
	defer func() {
		if recover() != nil {
			w.cancel()
		}
	}()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.finished && w.response.Spilled == "" {
		w.response.Collected = w.call.Collect != nil && w.call.Collect(&w.response)
		if w.spill(cachestatus.Streaming); w.response.Streamed {
			w.slow = true
			w.flush()
		}
	}
}

func (w *writer) spill(why cachestatus.Detail) {
	response := &w.response
	if response.Spilled != "" {
		return
	}
	response.Spilled = why
	response.Streamed = w.call.Spill != nil && w.call.Spill(response, why) && w.call.Client != nil
	if response.Streamed {
		MergeHeader(w.call.Client.Header(), response.Header)
		w.call.Client.WriteHeader(response.Status)
		if len(response.Body) > 0 {
			_, _ = w.call.Client.Write(response.Body) // the next Write reports a failure
		}
	}
	if !response.Streamed || !response.Collected {
		w.stopCollecting()
	}
	if !response.Streamed || w.client.Err() != nil && !w.persistent() {
		w.cancel()
	}
}

// persistent calls outlive a client that they stream to. That takes an end to run to, which an event stream lacks.
func (w *writer) persistent() bool {
	return w.call.Persistent && !isStream(w.response.Header) || w.response.Collected && w.promised > 0
}

func (w *writer) clientLeft() {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.finished: // the response is the caller's by now
	case w.response.Streamed && !w.persistent():
		w.cancel()
	default:
		w.timers = append(w.timers, time.AfterFunc(afterlife, w.cancel))
	}
}

func (w *writer) finish() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.finished = true
	for _, timer := range w.timers {
		timer.Stop()
	}
}
