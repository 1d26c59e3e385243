// Package backend calls the next handler and holds its response back, within
// limits of size and time, so that the cache can act before the client sees it.
package backend

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
)

const (
	// detachLimit is how long a call goes on with no client to wait for it.
	detachLimit = 2 * time.Minute

	// StatusClientClosedRequest is how reverse_proxy reports a client that has left.
	StatusClientClosedRequest = 499
)

var (
	errCutShort = errors.New("the backend's response was cut short")
	errPanicked = errors.New("a handler after the cache has panicked")
)

// Call is one request to the backend.
type Call struct {
	Next    caddyhttp.Handler
	Request *http.Request
	// Client gets 1xx responses at once, and a response that streams. A call
	// outlives its client as Orphan says; one that has none ends with its request's context.
	Client http.ResponseWriter

	// Limit is the most bytes to hold back. At 0 the response spills with its header.
	Limit int64
	// Patient calls hold a response back however slowly it arrives.
	Patient bool
	// WantsBody says that the caller does better with the whole body, which is then held back for up to LongHold.
	WantsBody bool
	// Persistent calls run to their end even if the client leaves while they stream.
	Persistent bool

	// Share is the request's part of the buffers. Without one, the body counts only until the call has ended.
	Share *Share
	// Essential calls hold a response back even if the buffers are full.
	Essential bool

	// GroupHeaders are those of groups_from, which are read from a hidden answer too.
	GroupHeaders []string

	Orphan Orphan
	// Awaited, if set, reports whether others than the client wait for the response.
	Awaited func() bool
	// Superseded, if it is closed before the response's header has come, ends the call as if its client had left.
	Superseded <-chan struct{}
	// OnSlowClient, if set, is called once the client has kept a response that streams waiting for slowClient in all.
	OnSlowClient func()
}

// Run returns once the response is whole, or has spilled: it cannot be held back
// any longer. The backend then waits until the caller streams or abandons it.
func (c Call) Run() *Response {
	w := newWriter(c)
	go w.serve()
	dropped := false
	select {
	case <-w.ended:
	case <-w.spilled:
	case <-c.Superseded:
		dropped = w.dropUnlessAnswered()
	}
	select {
	case <-w.ended:
	case <-w.spilled:
	}
	if dropped || !w.hasSpilled() {
		w.join()
	}
	return &w.response
}

// serve runs the next handler. It has a goroutine of its own so that the caller
// can act on a response that is only slow; join waits for it.
func (w *writer) serve() {
	defer close(w.ended)
	defer w.finish()
	defer w.recoverPanic()
	w.err = w.Next.ServeHTTP(w, w.Request.WithContext(w.ctx))
}

func (w *writer) recoverPanic() {
	switch cause := recover(); cause {
	case nil:
	case http.ErrAbortHandler: // reverse_proxy reports a broken body with this very value
		w.err = caddyhttp.Error(http.StatusBadGateway, errCutShort)
	default:
		caddy.Log().Named("redis_cache").Error(errPanicked.Error(), zap.Any("cause", cause), zap.Stack("stack"))
		w.err = errPanicked
	}
}

// join waits for the next handler, and completes the response with how it ended.
func (w *writer) join() {
	<-w.ended
	defer w.cancel()
	w.stopWatchingClient()
	w.ownShare.Release()
	response := &w.response
	if w.dropped && !response.Streamed {
		response.markDropped()
		return
	}
	if response.Spilled != "" && !response.Streamed {
		return // the caller has abandoned it
	}
	if response.Status == 0 {
		w.hidden.settle(response)
	}
	response.Err = w.err
	if response.Err == nil && w.isShort() {
		response.Err = caddyhttp.Error(http.StatusBadGateway, errCutShort)
	}
	response.Trailer = w.trailer()
	response.Collected = response.Collected && response.Err == nil && w.ctx.Err() == nil
}

// Stream sends a spilled response to the client, and returns when the backend has
// ended. With collect, it also keeps the body while that is within the limit.
// The client has the whole response only after Relay.
func (r *Response) Stream(collect bool) {
	r.writer.startStreaming(collect)
	r.writer.endIfDeserted()
	r.writer.join()
}

// Abandon ends the call of a spilled response. It does nothing to any other.
func (r *Response) Abandon() {
	if r.Spilled != "" && !r.Streamed {
		r.writer.cancel()
		r.writer.join()
	}
}

// Detached is a context for a call that no client waits for.
func Detached(parent context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(parent, detachLimit)
}
