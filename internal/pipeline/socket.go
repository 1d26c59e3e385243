package pipeline

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/websocket"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// socketInterval is the time between two purges for the messages on a directive's WebSockets.
const socketInterval = time.Second

// socketMayWrite reports whether the request opens a WebSocket whose messages fire the fall-back for writes.
// A stranger's do not, or anyone could keep the cache empty.
func (x *exchange) socketMayWrite() bool {
	if !x.Rules.HasWriteFallBack() || !websocket.Opens(x.r) || x.isHarmlessGet(x.r) {
		return false
	}
	return x.isSignedIn() || keys.SocketHasToken(x.r)
}

// watchSocket lets the cache see what the client sends on its WebSocket. Over HTTP/1.1 the proxy reads that from the
// hijacked connection, and over HTTP/2 and HTTP/3 from the request's body.
func (x *exchange) watchSocket() {
	s := &socket{Pipeline: x.Pipeline, name: advice.FoldedName(http.MethodGet, x.request.HTTP.URL.EscapedPath())}
	watcher := &websocket.Watcher{OnMessage: s.onMessage}
	if x.r.Method == http.MethodConnect {
		x.r.Body = watchedBody{io.TeeReader(x.r.Body, watcher), x.r.Body}
		return
	}
	x.w = &socketWriter{caddyhttp.ResponseWriterWrapper{ResponseWriter: x.w}, watcher}
}

// socket is one WebSocket whose messages may be writes.
type socket struct {
	*Pipeline
	name  string // for status: GET and the path, with its ids folded
	noted bool   // status has heard of it
}

// onMessage schedules the fall-back. No response says when the backend has acted on a message, so it fires twice.
func (s *socket) onMessage() {
	times := s.socketPurges.schedule(time.Now())
	if times == nil && s.noted {
		return
	}
	plan := invalidate.Plan{}
	s.node.NotePurges(s.Rules.FireWriteFallBacks(plan), s.name)
	s.noted = true
	s.node.AddNewerRoutes(plan) // under stream_close_delay, a socket outlasts a reload
	for _, at := range times {
		s.node.Purger.ApplyAt(at, plan, "socket")
	}
}

// socketPurges spaces out the purges of all WebSockets of a directive.
type socketPurges struct {
	mu   sync.Mutex
	last time.Time // of the latest purge that is scheduled
}

// schedule returns the times at which a message needs further purges, so that one
// comes within socketInterval of it, and another one socketInterval after that.
func (p *socketPurges) schedule(now time.Time) (times []time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.last.Before(now.Add(socketInterval)) {
		p.last = p.last.Add(socketInterval)
		if p.last.Before(now) {
			p.last = now
		}
		times = append(times, p.last)
	}
	return times
}

type watchedBody struct {
	io.Reader
	io.Closer
}

// socketWriter hands out a connection that copies what is read from it to the watcher.
type socketWriter struct {
	caddyhttp.ResponseWriterWrapper
	watcher io.Writer
}

// Hijack is what http.ResponseController calls.
func (w *socketWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	watched := watchedConn{conn, io.TeeReader(conn, w.watcher)}
	// The first frames may have come with the request. The proxy takes those from the buffer, so they must stay there.
	early, _ := buffers.Peek(buffers.Reader.Buffered())
	_, _ = w.watcher.Write(early)
	buffers.Reader.Reset(io.MultiReader(bytes.NewReader(early), watched))
	_, _ = buffers.Peek(len(early))
	return watched, buffers, nil
}

type watchedConn struct {
	net.Conn
	reader io.Reader
}

func (c watchedConn) Read(data []byte) (int, error) { return c.reader.Read(data) }

// CloseWrite lets the proxy pass on the backend's half-close. On an error, the proxy closes both directions.
func (c watchedConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
