package pipeline

import (
	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
)

// meter counts the requests of a route or gate. It holds its counters, so that a hit needs no lookup by label.
type meter struct {
	requests     [cachestatus.Results]prometheus.Counter
	placeholders [cachestatus.Results]caddy.ReplacerFunc
}

func newMeter(t *telemetry.Telemetry, code string) (m meter) {
	for result := range cachestatus.Results {
		m.requests[result] = t.Requests.WithLabelValues(code, result.String())
		values := map[string]any{"http.redis_cache.route": code, "http.redis_cache.result": result.String()}
		m.placeholders[result] = func(name string) (any, bool) {
			value, ok := values[name]
			return value, ok
		}
	}
	return m
}

// count counts a request, and sets its {http.redis_cache.*} placeholders for the access log.
func (m *meter) count(result cachestatus.Result, replacer *caddy.Replacer) {
	m.requests[result].Inc()
	replacer.Map(m.placeholders[result])
}
