package operate

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestMetricsSurviveAReloadAndHoldNoClientText(t *testing.T) {
	t.Parallel()
	s := start(t, 1, routes)
	s.first.Get(t, "/items/whisper")
	s.first.Get(t, "/items/whisper")
	s.site.Directive += "\nroute /new"
	s.first.Reload(t, s.site)
	s.first.Get(t, "/items/whisper")
	s.first.Get(t, "/items/whisper", "Cookie", "whisper=1")
	s.first.Send(t, http.MethodPut, "/items/whisper", nil)

	for series, want := range map[string]float64{
		`requests_total{result="hit",route="item"}`:    2,
		`requests_total{result="miss",route="item"}`:   1,
		`requests_total{result="bypass",route="item"}`: 1,
		`purges_total{kind="key"}`:                     1,
		`fill_duration_seconds_count{route="item"}`:    1,
		"redis_up": 1,
	} {
		if got := s.first.Metric(t, series); got != want {
			t.Errorf("%s is %v, want %v", series, got, want)
		}
	}
	if strings.Contains(s.first.Admin.Get(t, "/metrics").Body, "whisper") {
		t.Error("a label holds the client's text")
	}
}

func TestAnOutageShowsInMetricsAndIsLoggedOnce(t *testing.T) {
	t.Parallel()
	s := start(t, 1, routes)
	s.redis.Kill()
	for range 5 {
		s.first.Send(t, http.MethodPut, "/items/1", nil).WantStatus(t, http.StatusOK)
		s.first.Get(t, "/items/1").Want(t, "detail=redis-down")
	}
	up := s.first.Metric(t, "redis_up")
	owed := s.first.Metric(t, "owed_purges")
	errors := s.first.Metric(t, "redis_errors_total")
	if up != 0 || owed == 0 || errors == 0 {
		t.Errorf("up %v, owed %v, errors %v", up, owed, errors)
	}
	if said := strings.Count(s.first.Log(), "lost Redis"); said != 1 {
		t.Errorf("the outage is logged %d times", said)
	}
	s.redis.Restart(t)
	s.first.AwaitMetric(t, "redis_up", 1)
	s.first.AwaitMetric(t, "owed_purges", 0)
}

func TestAccessLogsCanHoldRouteAndResult(t *testing.T) {
	t.Parallel()
	node := rig.StartNode(t, rig.Site{
		Backend:   rig.StartBackend(t),
		Directive: routes,
		Before:    "log\nlog_append route {http.redis_cache.route}\nlog_append cache {http.redis_cache.result}",
	})
	for _, want := range []string{"miss", "hit"} {
		node.Get(t, "/items/1")
		rig.Eventually(t, want+" in the log", func() bool { return strings.Contains(node.Log(), `"cache":"`+want+`"`) })
	}
	rig.WantText(t, node.Log(), `"route":"item"`)
}
