package compat

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func prefetchedRoute(name string) string {
	return fmt.Sprintf("\nroute /%[1]s {\nttl 1h\nprefetch {\nlist /%[1]s-list\nrequest http://api.test/%[1]s\n"+
		"every 1h\n}\n}", name)
}

func TestAMixedFleetPrefetchesOnce(t *testing.T) {
	bothWays(t, func(t *testing.T, first, second string) {
		site := startSite(t, prefetchedRoute("plan"))
		site.Backend.Handle("/plan-list", rig.Respond(http.StatusOK, "[{}]"))
		site.Backend.Handle("/menu-list", rig.Respond(http.StatusOK, "[{}]"))
		startReady(t, first, site)
		rig.Eventually(t, "the first node prefetches", func() bool { return site.Backend.Calls("GET /plan") > 0 })

		// The route that only the second node has shows when that node has asked for its claims.
		site.Directive += prefetchedRoute("menu")
		startReady(t, second, site)
		rig.Eventually(t, "the second node prefetches", func() bool { return site.Backend.Calls("GET /menu") > 0 })
		site.Backend.WantCalls(t, "GET /plan-list", 1)
	})
}

func TestAMixedFleetHasOneReaderOfTheFeed(t *testing.T) {
	bothWays(t, func(t *testing.T, first, second string) {
		db := rig.StartPostgres(t)
		db.SQL(t, "CREATE TABLE products (id int PRIMARY KEY); CREATE PUBLICATION redis_cache FOR ALL TABLES")
		site := startSite(t, "ttl 1h\nroute /products/:id {\npurge_on table products id={row.id}\n}")
		site.Options += db.Option() + " {\nmax_lag 30s\n}"
		site.Backend.Handle("POST /sql", func(_ http.ResponseWriter, r *http.Request) {
			statement, _ := io.ReadAll(r.Body) // already in memory
			db.SQL(t, string(statement))
		})
		wantReadBack := func(writer *rig.Node, id int) {
			t.Helper()
			product := fmt.Sprintf("/products/%d", id)
			writer.WarmMemory(t, product)
			version := site.Backend.Version.Add(1)
			writer.Send(t, http.MethodPost, "/sql", fmt.Sprintf("INSERT INTO products VALUES (%d)", id))
			writer.Get(t, product).WantVersion(t, version)
		}

		reader := startReady(t, first, site)
		reader.AwaitMetric(t, "feed_reader", 1)
		other := startReady(t, second, site)
		wantReadBack(other, 1)
		rig.WantEqual(t, "the other node reads the log", other.Metric(t, "feed_reader"), 0)

		reader.Stop(t)
		other.AwaitMetric(t, "feed_reader", 1)
		wantReadBack(other, 2)
	})
}
