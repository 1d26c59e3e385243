package pipeline

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
)

func compile(t *testing.T, configJSON string) *directive.Directive {
	t.Helper()
	var config directive.Config
	if err := json.Unmarshal([]byte(configJSON), &config); err != nil {
		t.Fatal(err)
	}
	d, err := directive.Compile(config, true, conf.Unexpanded)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// newRequest makes a request such as "POST /search {}", as Caddy hands it to a handler.
func newRequest(line string) *http.Request {
	method, rest, _ := strings.Cut(line, " ")
	target, body, _ := strings.Cut(rest, " ")
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	if body != "" {
		r.Header.Set("Content-Type", "application/json")
	}
	return caddyhttp.PrepareRequest(r, caddy.NewReplacer(), httptest.NewRecorder(), new(caddyhttp.Server))
}
