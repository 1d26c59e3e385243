// Package offlinetest loads Caddyfiles for tests that need no running Caddy.
package offlinetest

import (
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	_ "github.com/caddyserver/caddy/v2/modules/standard" // the directives that the Caddyfiles use

	_ "github.com/caddyrediscache/caddy-redis-cache" // and ours
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline"
)

// Load adapts a Caddyfile and loads it.
func Load(t testing.TB, caddyfile string) *offline.Config {
	t.Helper()
	configJSON, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(caddyfile), nil)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, caddyfile)
	}
	config, err := offline.Load(configJSON)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, caddyfile)
	}
	return config
}
