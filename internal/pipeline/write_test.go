package pipeline

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/node"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// trace lists the steps of a write in their order, and marks those that ran behind its fence.
type trace struct {
	store store.Store
	steps []string
}

func (t *trace) add(step string) {
	if t.store.Fencing() {
		step = "fenced " + step
	}
	t.steps = append(t.steps, step)
}

type tracedStore struct {
	store.Store
	trace *trace
}

func (s tracedStore) Purge(purge *invalidate.Purge) error {
	s.trace.add(fmt.Sprint("purge ", purge.Keys))
	return s.Store.Purge(purge)
}

type tracedClient struct {
	http.ResponseWriter
	trace *trace
}

func (c tracedClient) WriteHeader(status int) {
	c.trace.add("answer")
	c.ResponseWriter.WriteHeader(status)
}

func TestTheStepsOfAWriteComeInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		status      int
		contentType string
		want        string
	}{
		"committed": {200, "text/plain", "fenced call, fenced purge [item:1], answer"},
		"refused":   {403, "text/plain", "fenced call, answer"},
		"conflict":  {409, "text/plain", "fenced call, fenced purge [item:1], answer"},
		"streamed": {
			200, "text/event-stream", "fenced call, fenced purge [item:1], fenced answer, fenced purge [item:1]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := startPipeline(t, `{"routes": [{"path": "/items/:id", "key": "item:{id}", "fence": true}]}`)
			steps := &trace{store: p.node.Store}
			p.node.Purger.Store = tracedStore{p.node.Store, steps}
			next := caddyhttp.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) error {
				steps.add("call")
				w.Header().Set("Content-Type", c.contentType)
				w.WriteHeader(c.status)
				return nil
			})
			err := p.ServeHTTP(tracedClient{httptest.NewRecorder(), steps}, newRequest("PUT /items/1"), next)
			if got := strings.Join(steps.steps, ", "); err != nil || got != c.want {
				t.Errorf("got %q (%v), want %q", got, err, c.want)
			}
			if p.node.Store.Fencing() {
				t.Error("the fence outlasts the write")
			}
		})
	}
}

// startPipeline puts a directive to work on a node without Redis.
func startPipeline(t *testing.T, configJSON string) *Pipeline {
	t.Helper()
	settings := node.Settings{Prefix: t.Name(), Memory: 1 << 20, Buffers: 1 << 26}
	handle, err := node.Acquire(settings, zap.NewNop(), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = handle.Release() })
	d := compile(t, configJSON)
	handle.Node.Add(d)
	handle.Connect()
	return New(d, handle.Node)
}
