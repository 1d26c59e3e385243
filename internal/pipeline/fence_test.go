package pipeline

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/local"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// readItem returns the Cache-Status of a read.
func readItem(t *testing.T, p *Pipeline) string {
	t.Helper()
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

// catchingUp is the store of a node that has missed a fence. Its heartbeat
// learns of the fence, and opens the cache, just after a read has asked about fences.
type catchingUp struct{ store.Store }

func (catchingUp) KnowsFences(time.Time) bool { return false }

func (catchingUp) Fencing() bool { return false }

func TestAReadTrustsNoAnswerAboutFencesFromANodeThatIsCatchingUp(t *testing.T) {
	p := startPipeline(t, `{"routes": [{"path": "/items/:id", "ttl": "1h", "fence": true}]}`)
	readItem(t, p)
	if status := readItem(t, p); !strings.Contains(status, "hit") {
		t.Fatalf("the second read got %q, want a hit", status)
	}
	p.node.Store = catchingUp{p.node.Store}
	if status := readItem(t, p); !strings.Contains(status, "detail=redis-down") {
		t.Errorf("the read got %q, want it to bypass", status)
	}
}

// lifting is the store of a node on which a write ends just after a read has found its entry.
type lifting struct {
	store.Store
	endWrite func()
}

func (s lifting) Peek(key string, variant keys.Variant, now time.Time) *store.Entry {
	defer s.endWrite()
	return s.Store.Peek(key, variant, now)
}

func TestAFenceOnAGroupHoldsForAReadThatBeganUnderIt(t *testing.T) {
	p := startPipeline(t, `{"routes": [{"path": "/items/:id", "ttl": "1h", "fence": true}]}`)
	readItem(t, p)
	entries := p.node.Store.(*local.Store)
	purge := &invalidate.Purge{Marks: invalidate.GroupMarks("g")}
	lift := entries.Raise(purge)
	p.node.Store = lifting{grouped{entries}, lift}
	p = New(p.Directive, p.node) // its readers keep the store that they were made with
	if status := readItem(t, p); !strings.Contains(status, "detail=writing") {
		t.Errorf("the read got %q, want it to bypass", status)
	}
	if status := readItem(t, p); !strings.Contains(status, "hit") {
		t.Errorf("a read after the write got %q, want a hit", status)
	}
}

// grouped is a store whose entries are all in the group g.
type grouped struct{ store.Store }

func (s grouped) Peek(key string, variant keys.Variant, now time.Time) *store.Entry {
	entry := s.Store.Peek(key, variant, now)
	if entry != nil {
		entry.Groups = invalidate.Spell(invalidate.GroupMarks("g"))
	}
	return entry
}
