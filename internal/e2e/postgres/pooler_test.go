package postgres

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestTheFeedThroughPgBouncer(t *testing.T) {
	t.Parallel()
	db := rig.StartPostgres(t, "wal_writer_delay=10s")
	db.SQL(t, schema+"CREATE PUBLICATION redis_cache FOR ALL TABLES")
	pooler := db.StartPgBouncer(t)
	option := "postgres " + db.URLVia(pooler.Addr) + "&pgbouncer=true&schema=public {\nmax_lag 30s\n}"
	site := rig.Site{Options: option, Directive: shopRules}.Using(t, nil)
	runStatementsOn(site, db)
	node := rig.StartNode(t, site)
	checked := node.CLI(t, "redis-cache", "postgres", "check")

	if !pooler.PassesReplication {
		rig.WantEqual(t, "the exit code of check", checked.Code, 1)
		rig.WantText(t, checked.Stdout, "a replication connection fails", "pooler")
		rig.Eventually(t, "the status says why", func() bool {
			return node.Admin.Get(t, "/redis-cache/status").JSON("feed.error").Exists()
		})
		node.Get(t, first).Want(t, "detail=feed-down")
		return
	}
	rig.WantEqual(t, "the exit code of check", checked.Code, 0)
	wantPurged(t, node, write(t, node, "UPDATE products SET price = 11 WHERE id = 1"), first, news)
	wantPurged(t, node, write(t, node, "INSERT INTO reviews (product_id) VALUES (2)"), second, news)
	rig.WantEqual(t, "gaps", node.Metric(t, "feed_gaps_total"), 1)

	node.Kill()
	rig.Eventually(t, "the slot goes with the node", func() bool { return db.SQL(t, listSlots) == "" })
}
