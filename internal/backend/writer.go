package backend

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"golang.org/x/net/http/httpguts"

	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
)

// maxReserved bounds what a Content-Length alone makes us allocate.
const maxReserved = 1 << 20

var errAbandoned = errors.New("the cache has no use for the rest of this response")

// writer is what the next handler writes to. Caddy's own recorder shares the
// client's header map and has no limit.
type writer struct {
	Call
	header http.Header

	ctx                context.Context // the next handler's
	cancel             context.CancelFunc
	stopWatchingClient func() bool

	spilled   chan struct{}
	streaming chan struct{}
	ended     chan struct{}
	err       error // set before ended is closed

	mu       sync.Mutex
	response Response
	promised int64 // by Content-Length, if a body is to follow
	written  int64
	endless  bool // it is an event stream or the like
	finished bool
	timers   []*time.Timer
}

func newWriter(call Call) *writer {
	w := &writer{
		Call:      call,
		header:    http.Header{},
		spilled:   make(chan struct{}),
		streaming: make(chan struct{}),
		ended:     make(chan struct{}),
	}
	w.response.writer = w
	client := call.Request.Context()
	w.ctx, w.cancel = context.WithCancel(context.WithoutCancel(client))
	w.stopWatchingClient = context.AfterFunc(client, w.onClientLeft)
	return w
}

func (w *writer) Header() http.Header { return w.header }

// Unwrap lets http.ResponseController hijack the connection and set deadlines.
func (w *writer) Unwrap() http.ResponseWriter { return w.Client }

func (w *writer) WriteHeader(code int) {
	w.takeHeader(code)
	if w.hasSpilled() {
		w.awaitStreaming()
	}
}

func (w *writer) takeHeader(code int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.response.Status != 0 {
		return
	}
	if code < http.StatusOK && code != http.StatusSwitchingProtocols {
		w.passInterim(code)
		return
	}
	w.response.Status = code
	w.response.Header = w.header.Clone()
	w.response.Arrived = time.Now()
	w.endless = isStream(w.header)
	if HasBody(code) && w.Request.Method != http.MethodHead {
		w.promised, _ = strconv.ParseInt(w.header.Get("Content-Length"), 10, 64)
	}
	switch {
	case code == http.StatusSwitchingProtocols:
		w.spill(cachestatus.Upgrade)
	case w.endless:
		w.spill(cachestatus.Streaming)
	case w.Limit == 0 || w.promised > w.Limit:
		w.spill(cachestatus.TooLarge)
	default:
		w.response.Body = make([]byte, 0, min(max(w.promised, 0), maxReserved))
		if !w.Patient && w.Client != nil {
			w.timers = append(w.timers, time.AfterFunc(holdLimit, w.onHoldLimit))
		}
	}
}

func isStream(header http.Header) bool {
	contentType := strings.ToLower(header.Get("Content-Type"))
	return strings.HasPrefix(contentType, "text/event-stream") ||
		strings.HasPrefix(contentType, "multipart/x-mixed-replace") ||
		strings.HasPrefix(contentType, "application/grpc") ||
		caddyhttp.IsIncremental(header)
}

// passInterim sends a 1xx, whose fields are no part of the final response.
func (w *writer) passInterim(code int) {
	if w.Client == nil {
		return
	}
	header := w.Client.Header()
	outer := header.Clone()
	MergeHeader(header, w.header)
	w.Client.WriteHeader(code)
	clear(header)
	maps.Copy(header, outer)
}

func (w *writer) Write(data []byte) (int, error) {
	w.takeHeader(http.StatusOK)
	if w.hold(data) {
		return len(data), nil
	}
	if !w.awaitStreaming() {
		return 0, errAbandoned
	}
	return w.stream(data)
}

// hold adds to the body that is held back, unless the response has spilled or does now.
func (w *writer) hold(data []byte) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.written+int64(len(data)) > w.Limit {
		w.spill(cachestatus.TooLarge)
	}
	if w.response.Spilled != "" {
		return false
	}
	w.written += int64(len(data))
	w.response.Body = append(w.response.Body, data...)
	return true
}

func (w *writer) onHoldLimit() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.finished && w.response.Spilled == "" {
		w.response.Slow = true
		w.spill(cachestatus.Streaming)
	}
}

// spill hands the response to the caller of Run.
func (w *writer) spill(why cachestatus.Detail) {
	if w.response.Spilled == "" {
		w.response.Spilled = why
		close(w.spilled)
	}
}

func (w *writer) hasSpilled() bool { return isClosed(w.spilled) }

func isClosed(signal chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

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
	MergeHeader(w.Client.Header(), response.Header)
	w.Client.WriteHeader(response.Status)
	_ = w.send(response.Body) // the next Write reports a failure
	if !collect {
		response.Body = nil
	}
	if w.Request.Context().Err() != nil && !w.outlivesClient() {
		w.cancel()
	}
}

func (w *writer) stream(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.written += int64(len(data))
	if w.written > w.Limit {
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
		_, err = w.Client.Write(data)
	}
	if w.response.Slow {
		w.flush()
	}
	return err
}

func (w *writer) stopCollecting() {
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

func (w *writer) flush() { _ = http.NewResponseController(w.Client).Flush() }

// outlivesClient reports whether a stream goes on without its client. That takes an end to run to.
func (w *writer) outlivesClient() bool {
	return w.Persistent && !w.endless || w.response.Collected && w.promised > 0
}

func (w *writer) onClientLeft() {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.finished: // the response is the caller's by now
	case w.Client == nil, w.response.Streamed && !w.outlivesClient():
		w.cancel()
	default:
		w.timers = append(w.timers, time.AfterFunc(DetachLimit, w.cancel))
	}
}

func (w *writer) stopTimers() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.finished = true
	for _, timer := range w.timers {
		timer.Stop()
	}
}

func (w *writer) isShort() bool {
	held := w.response.Spilled == "" || w.response.Collected
	return held && w.promised > 0 && w.promised != w.written
}

func (w *writer) trailer() (trailer http.Header) {
	announced := w.response.Header["Trailer"]
	for name, values := range w.header {
		name, marked := strings.CutPrefix(name, http.TrailerPrefix)
		if !marked && !httpguts.HeaderValuesContainsToken(announced, name) {
			continue
		}
		if trailer == nil {
			trailer = http.Header{}
		}
		trailer[name] = values
	}
	return trailer
}
