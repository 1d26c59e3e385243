package rig

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Backend is a scripted API. A path without a script is answered by Echo.
type Backend struct {
	Addr string
	// Version stands for the data. It starts at 1, and Echo raises it on a write.
	Version atomic.Int64

	mu       sync.Mutex
	scripts  map[string]http.HandlerFunc
	received map[string][]Call
	holds    map[string][]*Barrier
	closing  chan struct{}
}

// Call is a request as the backend got it.
type Call struct {
	*http.Request
	Content string
}

// StartBackend starts a backend with no scripts.
func StartBackend(t testing.TB) *Backend {
	t.Helper()
	b := &Backend{
		scripts:  map[string]http.HandlerFunc{},
		received: map[string][]Call{},
		holds:    map[string][]*Barrier{},
		closing:  make(chan struct{}),
	}
	b.Version.Store(1)
	server := httptest.NewServer(http.HandlerFunc(b.serve))
	b.Addr = server.Listener.Addr().String()
	t.Cleanup(func() {
		close(b.closing)
		server.CloseClientConnections()
		server.Close()
	})
	return b
}

// Handle sets or replaces the script for a call such as "GET /items/1", for a
// path such as "/items/1" under any method, or with "*" for all the rest.
func (b *Backend) Handle(call string, script http.HandlerFunc) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.scripts[call] = script
}

// Received lists the requests of a call such as "GET /items/1", oldest first.
func (b *Backend) Received(call string) []Call {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.received[call]
}

// Calls counts the requests of a call such as "GET /items/1".
func (b *Backend) Calls(call string) int { return len(b.Received(call)) }

// WantCalls checks the count of a call such as "GET /items/1".
func (b *Backend) WantCalls(t testing.TB, call string, want int) {
	t.Helper()
	if got := b.Calls(call); got != want {
		t.Errorf("the backend got %s %d times, want %d", call, got, want)
	}
}

// WantCallsDuring checks how often a call comes while act runs.
func (b *Backend) WantCallsDuring(t testing.TB, call string, want int, act func()) {
	t.Helper()
	before := b.Calls(call)
	act()
	b.WantCalls(t, call, before+want)
}

// Hold makes the next such call compute its answer, then wait for Release
// before it sends it: the slow read that a write overtakes. Further Holds of
// one call take the requests after that one.
func (b *Backend) Hold(call string) *Barrier {
	barrier := b.NewBarrier()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.holds[call] = append(b.holds[call], barrier)
	return barrier
}

func (b *Backend) serve(w http.ResponseWriter, r *http.Request) {
	content, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(content))
	script, barrier := b.record(Call{Request: r.Clone(r.Context()), Content: string(content)})
	if barrier != nil {
		w = heldWriter{w, sync.OnceFunc(barrier.Wait)}
	}
	script(w, r)
}

func (b *Backend) record(c Call) (script http.HandlerFunc, barrier *Barrier) {
	b.mu.Lock()
	defer b.mu.Unlock()
	call := c.Method + " " + c.URL.Path
	b.received[call] = append(b.received[call], c)
	if waiting := b.holds[call]; len(waiting) > 0 {
		barrier = waiting[0]
		b.holds[call] = waiting[1:]
	}
	for _, name := range []string{call, c.URL.Path, "*"} {
		if script := b.scripts[name]; script != nil {
			return script, barrier
		}
	}
	return b.Echo, barrier
}

// Echo answers {"v": Version, "path", "query", "body", "host"}. A PUT, PATCH or
// DELETE raises Version first; a POST does not, since it may be a read.
func (b *Backend) Echo(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPut || r.Method == http.MethodPatch || r.Method == http.MethodDelete {
		b.Version.Add(1)
	}
	content, _ := io.ReadAll(r.Body) // Already in memory.
	Respond(http.StatusOK, map[string]any{
		"v":     b.Version.Load(),
		"path":  r.URL.EscapedPath(),
		"query": r.URL.RawQuery,
		"body":  string(content),
		"host":  r.Host,
	})(w, r)
}

// EchoWith is Echo with response headers, given as name, value, name, value.
func (b *Backend) EchoWith(header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		addHeader(w.Header(), header)
		b.Echo(w, r)
	}
}

// Respond is a script with a fixed answer. A body that is no string or []byte
// is sent as JSON; header is name, value, name, value.
func Respond(status int, body any, header ...string) http.HandlerFunc {
	content := encode(body)
	return func(w http.ResponseWriter, _ *http.Request) {
		addHeader(w.Header(), header)
		if w.Header().Get("Content-Type") == "" {
			w.Header().Set("Content-Type", "application/json")
		}
		w.WriteHeader(status)
		_, _ = w.Write(content) // Tests hang up on purpose.
	}
}

// HangUp is a script that closes the connection with no answer.
func HangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func encode(body any) []byte {
	switch body := body.(type) {
	case nil:
		return nil
	case []byte:
		return body
	case string:
		return []byte(body)
	}
	content, err := json.Marshal(body)
	if err != nil {
		panic(err)
	}
	return content
}

func addHeader(h http.Header, pairs []string) {
	for i := 0; i < len(pairs); i += 2 {
		h.Add(pairs[i], pairs[i+1])
	}
}

type heldWriter struct {
	http.ResponseWriter
	wait func()
}

func (w heldWriter) WriteHeader(status int) {
	w.wait()
	w.ResponseWriter.WriteHeader(status)
}

func (w heldWriter) Write(p []byte) (int, error) {
	w.wait()
	return w.ResponseWriter.Write(p)
}

// Barrier stops a backend's scripts at one point until the test lets them go.
type Barrier struct {
	// Release lets all go, also those that come later.
	Release func()

	reach                      func()
	reached, released, closing chan struct{}
}

// NewBarrier makes a barrier for a script to Wait at. The test's end releases it.
func (b *Backend) NewBarrier() *Barrier {
	reached := make(chan struct{})
	released := make(chan struct{})
	return &Barrier{
		Release:  sync.OnceFunc(func() { close(released) }),
		reach:    sync.OnceFunc(func() { close(reached) }),
		reached:  reached,
		released: released,
		closing:  b.closing,
	}
}

// Wait blocks a script until Release.
func (b *Barrier) Wait() {
	b.reach()
	select {
	case <-b.released:
	case <-b.closing:
	}
}

// AwaitReached blocks the test until a request waits at the barrier.
func (b *Barrier) AwaitReached(t testing.TB) {
	t.Helper()
	if !b.ReachedWithin(Patience) {
		t.Fatal("no request reached the barrier")
	}
}

// ReachedWithin is AwaitReached for a request that may not come.
func (b *Barrier) ReachedWithin(limit time.Duration) bool {
	select {
	case <-b.reached:
		return true
	case <-time.After(limit):
		return false
	}
}
