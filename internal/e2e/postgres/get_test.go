package postgres

import (
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestAGetThatMayHaveWrittenWaitsForTheBarrier(t *testing.T) {
	t.Parallel()
	db := rig.StartPostgres(t)
	db.SQL(t, schema+"CREATE PUBLICATION redis_cache FOR ALL TABLES")
	backend := rig.StartBackend(t)
	node := rig.StartNode(t, rig.Site{
		Backend:   backend,
		Options:   db.Option() + " {\nmax_lag 30s\n}",
		Directive: shopRules + "\nharmless GET /go",
	})
	node.Warm(t, first)

	const passed = `feed_barriers_total{result="passed"}`
	for target, c := range map[string]struct {
		answer   http.HandlerFunc
		barriers float64
	}{
		"/confirm":    {rig.Respond(http.StatusSeeOther, nil), 1},
		"/products/3": {rig.Respond(http.StatusOK, nil, "Set-Cookie", "seen=1"), 1},
		"/products/4": {rig.Respond(http.StatusOK, nil, "Cache-Control", "no-store"), 1},
		"/products/5": {rig.Respond(http.StatusOK, nil), 0},
		"/go":         {rig.Respond(http.StatusFound, nil), 0},
	} {
		backend.Handle("GET "+target, c.answer)
		before := node.Metric(t, passed)
		node.Get(t, target)
		rig.WantEqual(t, "the barriers of "+target, node.Metric(t, passed)-before, c.barriers)
	}
}
