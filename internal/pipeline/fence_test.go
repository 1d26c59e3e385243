package pipeline

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// catchingUp is the store of a node that has missed a fence. Its heartbeat
// learns of the fence, and opens the cache, just after a read has asked about fences.
type catchingUp struct{ store.Store }

func (catchingUp) KnowsFences(time.Time) bool { return false }

func (catchingUp) Fencing() bool { return false }

func TestAReadTrustsNoAnswerAboutFencesFromANodeThatIsCatchingUp(t *testing.T) {
	p := startPipeline(t, `{"routes": [{"path": "/items/:id", "ttl": "1h", "fence": true}]}`)
	read := func() string {
		response := httptest.NewRecorder()
		err := p.ServeHTTP(response, newRequest("GET /items/1"), caddyhttp.HandlerFunc(
			func(w http.ResponseWriter, _ *http.Request) error {
				w.WriteHeader(http.StatusOK)
				return nil
			}))
		if err != nil {
			t.Fatal(err)
		}
		return response.Header().Get("Cache-Status")
	}
	read()
	if status := read(); !strings.Contains(status, "hit") {
		t.Fatalf("the second read got %q, want a hit", status)
	}
	p.node.Store = catchingUp{p.node.Store}
	if status := read(); !strings.Contains(status, "detail=redis-down") {
		t.Errorf("the read got %q, want it to bypass", status)
	}
}
