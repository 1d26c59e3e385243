package protocol

import (
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	bothProtocols = "servers {\nprotocols h1 h2c\n}"

	longAgo  = "Mon, 01 Jan 2001 00:00:00 GMT"
	earlier  = "Sat, 01 Jan 2000 00:00:00 GMT"
	freshFor = "max-age=3600"
)

// A system is a Redis, a backend and a node.
type system struct {
	site    rig.Site
	backend *rig.Backend
	node    *rig.Node
	paths   atomic.Int64
}

// start runs the directive before a reverse_proxy.
func start(t *testing.T, site rig.Site) *system {
	t.Helper()
	site.Backend = rig.StartBackend(t)
	return startWith(t, site, site.Backend)
}

// startWith is start for a site that has its handlers in Before. They must cache /ready.
func startWith(t *testing.T, site rig.Site, backend *rig.Backend) *system {
	t.Helper()
	site.Store = rig.StartRedis(t)
	site.Global = bothProtocols
	site.Options = rig.LongTimeout
	backend.Handle("/ready", backend.EchoWith("Cache-Control", freshFor))
	return &system{site: site, backend: backend, node: rig.StartReady(t, site)}
}

// A resource is a path that one test has to itself, and a client to ask for it.
type resource struct {
	client  rig.Client
	backend *rig.Backend
	path    string
}

// run runs a test over HTTP/1.1 and over HTTP/2, each with a new path below a prefix.
func (s *system) run(t *testing.T, name, prefix string, test func(*testing.T, *resource)) {
	t.Helper()
	t.Run(name+"/h1", func(t *testing.T) { test(t, s.resource(prefix)) })
	t.Run(name+"/h2", func(t *testing.T) {
		r := s.resource(prefix)
		r.client = r.client.OverHTTP2(t)
		test(t, r)
	})
}

func (s *system) resource(prefix string) *resource {
	path := prefix + "/" + strconv.FormatInt(s.paths.Add(1), 10)
	return &resource{client: s.node.Client, backend: s.backend, path: path}
}

// answer scripts the backend's answer to a GET.
func (r *resource) answer(status int, body string, header ...string) {
	r.script(rig.Respond(status, body, header...))
}

func (r *resource) script(script http.HandlerFunc) { r.backend.Handle("GET "+r.path, script) }

func (r *resource) hold() *rig.Barrier { return r.backend.Hold("GET " + r.path) }

func (r *resource) get(t *testing.T, header ...string) *rig.Reply {
	t.Helper()
	return r.client.Get(t, r.path, header...)
}

func (r *resource) head(t *testing.T, header ...string) *rig.Reply {
	t.Helper()
	return r.client.Send(t, http.MethodHead, r.path, nil, header...)
}

// write sends a PUT, which the backend answers with a status.
func (r *resource) write(t *testing.T, status int, header ...string) {
	t.Helper()
	r.backend.Handle("PUT "+r.path, rig.Respond(status, nil, header...))
	r.client.Send(t, http.MethodPut, r.path, nil).WantStatus(t, status)
}

// open returns the response to a GET as soon as its header has come.
func (r *resource) open(t *testing.T, header ...string) *http.Response {
	t.Helper()
	response, err := r.client.Open(t.Context(), http.MethodGet, r.path, nil, header...)
	rig.Must(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return response
}

func (r *resource) wantFetches(t *testing.T, want int) {
	t.Helper()
	r.backend.WantCalls(t, "GET "+r.path, want)
}

// wantAsked checks the header of the backend's latest GET. An empty value means no such field.
func (r *resource) wantAsked(t *testing.T, header ...string) {
	t.Helper()
	calls := r.backend.Received("GET " + r.path)
	for i := 0; i < len(header); i += 2 {
		rig.WantEqual(t, header[i]+" at the backend", calls[len(calls)-1].Header.Get(header[i]), header[i+1])
	}
}

// wantNext reads a text from a stream.
func wantNext(t *testing.T, stream io.Reader, text string) {
	t.Helper()
	got := make([]byte, len(text))
	_, err := io.ReadFull(stream, got)
	rig.Must(t, err)
	rig.WantEqual(t, "the stream's next bytes", string(got), text)
}

func readAll(t *testing.T, stream io.Reader) string {
	t.Helper()
	rest, err := io.ReadAll(stream)
	rig.Must(t, err)
	return string(rest)
}
