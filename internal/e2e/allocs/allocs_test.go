package allocs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	_ "github.com/caddyrediscache/caddy-redis-cache"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	itemRoute = `{"routes": [{"path": "/items/:id", "key": "item:{id}", "ttl": "1h"}]}`
	// The catch-alls have a fall-back, and so spot checks, unless they are turned off.
	fallBack          = `"purge_on": [{"methods": ["ANY"]}]`
	catchAll          = `{` + fallBack + `, "routes": [{"path": "/*", "ttl": "1h"}]}`
	uncheckedCatchAll = `{` + fallBack + `, "routes": [{"path": "/*", "ttl": "1h", "off": ["verify"]}]}`
	privateRoute      = `{"routes": [{"path": "/items/:id", "key": "item:{id}", "ttl": "1h", "scope": "private", ` +
		`"ignore": {"header": ["X-Shop-*"]}}]}`
)

// browser has each kind of header but an unknown one.
var browser = http.Header{
	"Accept":                              {"*/*"},
	"Accept-Language":                     {"en"},
	"Authorization":                       {"Bearer e30.eyJleHAiOjk5OTk5OTk5OTl9.c2ln"},
	"Cf-Ray":                              {"230b030023ae2822-SJC"},
	"Cookie":                              {"sid=1"},
	"Sec-Ch-Prefers-Reduced-Transparency": {"reduce"},
	"Sec-Fetch-Mode":                      {"cors"},
	"User-Agent":                          {"Mozilla/5.0"},
	"X-Csrf-Token":                        {"1"},
	"X-Shop-Build":                        {"7"},
}

// TestAMemoryHitAllocatesFourTimes takes the median of many hits. The count is the whole process's,
// so the store's goroutines add to some of them, as does a sync.Pool that drops a quarter of its
// items under the race detector.
func TestAMemoryHitAllocatesFourTimes(t *testing.T) {
	t.Run("a route", func(t *testing.T) { wantFourAllocations(t, itemRoute, http.Header{}) })
	t.Run("a catch-all with spot checks", func(t *testing.T) { wantFourAllocations(t, catchAll, http.Header{}) })
	t.Run("a browser that is signed in", func(t *testing.T) { wantFourAllocations(t, privateRoute, browser) })
}

func wantFourAllocations(t *testing.T, config string, header http.Header) {
	const (
		want    = 4
		samples = 1001
	)
	serve := warmHandler(t, config, header)
	var counts []int
	rig.Eventually(t, "enough memory hits", func() bool {
		for range samples {
			if count, fromMemory := countAllocations(serve); fromMemory {
				counts = append(counts, count)
			}
		}
		return len(counts) >= samples
	})
	slices.Sort(counts)
	if median := counts[len(counts)/2]; median != want {
		t.Errorf("a memory hit allocates %d times, want %d; the fewest were %d", median, want, counts[0])
	}
}

// countAllocations serves one request. On a starved machine, the memory tier may decline to answer it.
func countAllocations(serve func(exchange)) (count int, fromMemory bool) {
	// AllocsPerRun calls the function once before it counts.
	exchanges := []exchange{newExchange(), newExchange()}
	next := 0
	average := testing.AllocsPerRun(1, func() {
		serve(exchanges[next])
		next++
	})
	return int(average), exchanges[1].fromMemory()
}

// BenchmarkMemoryHit times the handler alone: what Caddy makes for each request is made outside the timer.
func BenchmarkMemoryHit(b *testing.B) { timeHits(b, catchAll, http.Header{}) }

// BenchmarkMemoryHitWithoutSpotChecks shows what they cost.
func BenchmarkMemoryHitWithoutSpotChecks(b *testing.B) { timeHits(b, uncheckedCatchAll, http.Header{}) }

// BenchmarkMemoryHitOfABrowser shows what it costs to classify its headers.
func BenchmarkMemoryHitOfABrowser(b *testing.B) { timeHits(b, privateRoute, browser) }

func timeHits(b *testing.B, config string, header http.Header) {
	serve := warmHandler(b, config, header)
	exchanges := make([]exchange, 1000)
	b.ReportAllocs()
	b.ResetTimer()
	for left := b.N; left > 0; left -= len(exchanges) {
		b.StopTimer()
		for i := range exchanges {
			exchanges[i] = newExchange()
		}
		b.StartTimer()
		for _, x := range exchanges[:min(left, len(exchanges))] {
			serve(x)
			if !x.fromMemory() {
				b.Fatalf("not a memory hit: %q", x.header["Cache-Status"])
			}
		}
	}
}

// warmHandler returns a handler on a real Redis that answers a new exchange from memory.
func warmHandler(t testing.TB, config string, header http.Header) (serve func(exchange)) {
	handler := provisionHandler(t, config)
	answer := rig.Respond(http.StatusOK, strings.Repeat("x", 1024), "Via", "1.1 Caddy")
	backend := caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		answer(w, r)
		return nil
	})
	serve = func(x exchange) {
		x.request.Header = header
		if err := handler.ServeHTTP(x.discarder, x.request, backend); err != nil {
			t.Fatal(err)
		}
	}
	rig.Eventually(t, "a memory hit", func() bool {
		x := newExchange()
		serve(x)
		return x.fromMemory()
	})
	return serve
}

func provisionHandler(t testing.TB, config string) caddyhttp.MiddlewareHandler {
	app := fmt.Appendf(nil, `{"url": %q, "timeout": "10s"}`, rig.StartRedis(t).URL()+"/0")
	ctx, err := caddy.ProvisionContext(&caddy.Config{
		Admin:   &caddy.AdminConfig{Disabled: true},
		AppsRaw: caddy.ModuleMap{"redis_cache": app},
	})
	rig.Must(t, err)
	ctx, cleanUp := caddy.NewContext(ctx)
	t.Cleanup(cleanUp)
	handler, err := ctx.LoadModuleByID("http.handlers.redis_cache", json.RawMessage(config))
	rig.Must(t, err)
	return handler.(caddyhttp.MiddlewareHandler)
}

type exchange struct {
	*discarder
	request *http.Request
}

func newExchange() exchange {
	w := &discarder{http.Header{"Server": {"Caddy"}}}
	r := httptest.NewRequest(http.MethodGet, "/items/1", nil)
	return exchange{w, caddyhttp.PrepareRequest(r, caddy.NewReplacer(), w, new(caddyhttp.Server))}
}

type discarder struct{ header http.Header }

func (d *discarder) Header() http.Header          { return d.header }
func (*discarder) Write(data []byte) (int, error) { return len(data), nil }
func (*discarder) WriteHeader(int)                {}

func (d *discarder) fromMemory() bool {
	return strings.HasSuffix(d.header["Cache-Status"][0], "detail=memory")
}
