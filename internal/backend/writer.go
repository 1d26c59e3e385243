package backend

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"golang.org/x/net/http/httpguts"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/readset"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
)

var errAbandoned = errors.New("the cache has no use for the rest of this response")

// writer is what the next handler writes to. Caddy's own recorder shares the
// client's header map and has no limit.
type writer struct {
	Call
	header   http.Header
	ownShare Share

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
	hidden   hiddenAnswers
	finished bool
	orphaned bool // it is one of MaxOrphans
	dropped  bool // we ended it, since nobody had a use for it
	timers   []*time.Timer
	// blocked is how long the client has kept a response that streams waiting.
	blocked time.Duration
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
	if w.Share == nil {
		w.Share = &w.ownShare
	}
	w.hidden = watchAnswers(call.Request, call.GroupHeaders)
	client := call.Request.Context()
	traced := httptrace.WithClientTrace(context.WithoutCancel(client), &httptrace.ClientTrace{GetConn: w.onRoundTrip})
	w.ctx, w.cancel = context.WithCancel(traced)
	w.stopWatchingClient = context.AfterFunc(client, w.onClientLeft)
	return w
}

// onRoundTrip saves an earlier answer, whose placeholders a reverse_proxy inside handle_response is about to replace.
func (w *writer) onRoundTrip(string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hidden.collect()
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
	w.hidden.settle(&w.response)
	w.takeReadSet()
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
	case !w.makeRoom(w.promised):
		w.spill(cachestatus.Buffers)
	case !w.Patient && w.Client != nil:
		w.checkHoldLater()
	}
}

// takeReadSet moves Cache-Reads out of the header. After a hidden answer, it does not tell all that was read.
func (w *writer) takeReadSet() {
	if w.hidden.status == 0 {
		w.response.ReadSet = w.response.Header[readset.Header]
	}
	delete(w.response.Header, readset.Header)
}

// makeRoom reports whether the body may grow to a size.
func (w *writer) makeRoom(size int64) (fits bool) {
	body := w.response.Body
	if size <= int64(cap(body)) {
		return true
	}
	if size != w.promised {
		size = doubled(body, size, w.Limit)
	}
	use := forResponse
	if w.Essential {
		use = forEssential
	}
	w.response.Body, fits = w.Share.grow(body, size, use)
	if w.Essential && charge(size) > 0 {
		w.timers = append(w.timers, time.AfterFunc(LongHold, w.Share.letClaimLapse))
	}
	return fits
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
	mergeHeader(header, w.header)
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
	size := w.written + int64(len(data))
	switch {
	case w.response.Spilled != "":
	case size > w.Limit:
		w.spill(cachestatus.TooLarge)
	case !w.makeRoom(size):
		w.spill(cachestatus.Buffers)
	}
	if w.response.Spilled != "" {
		return false
	}
	w.written = size
	w.response.Body = append(w.response.Body, data...)
	return true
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

func (w *writer) finish() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.finished = true
	for _, timer := range w.timers {
		timer.Stop()
	}
	if w.orphaned {
		<-orphans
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
