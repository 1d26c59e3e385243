package rediscache_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// BenchmarkMemoryHit times the handler alone: what Caddy makes for each request is made outside the timer.
func BenchmarkMemoryHit(b *testing.B) {
	serve := provisionHandler(b, `{"routes": [{"path": "/items/:id", "key": "item:{id}", "ttl": "1h"}]}`)
	rig.Eventually(b, "a memory hit", func() bool { return serve(newExchange()).fromMemory() })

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
			if !serve(x).fromMemory() {
				b.Fatalf("not a memory hit: %q", x.header["Cache-Status"])
			}
		}
	}
}

func provisionHandler(b *testing.B, config string) (serve func(exchange) exchange) {
	app := fmt.Appendf(nil, `{"url": %q}`, rig.StartRedis(b).URL()+"/0")
	ctx, err := caddy.ProvisionContext(&caddy.Config{Admin: &caddy.AdminConfig{Disabled: true}, AppsRaw: caddy.ModuleMap{"redis_cache": app}})
	rig.Must(b, err)
	ctx, cleanUp := caddy.NewContext(ctx)
	b.Cleanup(cleanUp)
	handler, err := ctx.LoadModuleByID("http.handlers.redis_cache", json.RawMessage(config))
	rig.Must(b, err)

	answer := rig.Respond(http.StatusOK, strings.Repeat("x", 1024), "Via", "1.1 Caddy")
	backend := caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		answer(w, r)
		return nil
	})
	return func(x exchange) exchange {
		if err := handler.(caddyhttp.MiddlewareHandler).ServeHTTP(x.discarder, x.request, backend); err != nil {
			b.Fatal(err)
		}
		return x
	}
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
