package explain_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/explain"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline/offlinetest"
)

const shopWithLinks = `:80 {
	redis_cache {
		ttl 1h
		purge_on any
		purge_on get /confirm
		purge_on any /reviews/:id
		harmless GET /feed
		route /reviews/:id
		route /products/:id
	}
	reverse_proxy app:80
}`

func TestWhySaysWhatAGetDoes(t *testing.T) {
	config := offlinetest.Load(t, shopWithLinks)
	socket := http.Header{"Upgrade": {"websocket"}, "Authorization": {"Bearer a"}}
	for _, c := range []struct {
		target string
		header http.Header
		want   string
	}{
		{"/confirm", http.Header{}, "[action write] [rule GET /confirm (outside the routes)"},
		{"/confirm", http.Header{}, "[also a 302 or 303 purges as a 2xx does, and a 409 or 412"},
		{"/reviews/1", http.Header{}, "unless strip names that header] [also a 2xx with Retry-After"},
		{"/feed", socket, "[harmless it waits for no barrier"},
		{"/chat", socket, "[socket a message of 20 bytes or more fires the fall-back"},
	} {
		r, err := http.NewRequest(http.MethodGet, c.target, http.NoBody)
		if err != nil {
			t.Fatal(err)
		}
		r.Header = c.header
		verdicts, err := explain.Why(config, r, offline.Given{}, time.Now())
		if got := fmt.Sprint(verdicts[0].Lines()); err != nil || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s (%v), want %s", c.target, got, err, c.want)
		}
	}
}

func TestWhySaysThatOtherSpellingsGoToo(t *testing.T) {
	config := offlinetest.Load(t, shopWithLinks)
	r := httptest.NewRequest(http.MethodPut, "/reviews/7", http.NoBody)
	verdicts, err := explain.Why(config, r, offline.Given{}, time.Now())
	if got := fmt.Sprint(verdicts[0].Lines()); err != nil || !strings.Contains(got, "[also values that differ") {
		t.Errorf("got %s (%v)", got, err)
	}
}

func TestExplainShowsGetsAndOtherIDs(t *testing.T) {
	text := squeezed(explain.Config(offlinetest.Load(t, shopWithLinks)).Markdown())
	for _, want := range []string{
		"| `GET /confirm` (outside the routes) | `reviews-id.{id}` | the whole route |",
		"| `any /reviews/:id` (outside the routes) | `reviews-id.{id}` | `id={id}` |",
		"| `any /reviews/:id` (outside the routes) | `products-id.{id}` | the whole route |",
		"`GET /feed`",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
