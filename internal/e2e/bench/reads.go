package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	readsRoute = "ttl 1h\nverify off\npurge_on reads *\nroute /items/:id"
	// wideItems gives the table 18 more columns, whose values no two rows share, and rows that no entry reads.
	wideItems = `DO $$ BEGIN FOR i IN 1..18 LOOP
			EXECUTE format('ALTER TABLE items ADD c%s text DEFAULT random()::text', i);
		END LOOP; END $$;
		INSERT INTO items SELECT generate_series(1000, 99999), 0;
		ALTER TABLE items REPLICA IDENTITY FULL`
	lastWideItem = 99_999
)

var (
	taggedMemoryHit = tagged("memory-hit-25-tags", "", fromMemory)
	taggedRedisHit  = tagged("redis-hit-25-tags", memoryOff, fromRedis)
)

func tagged(name, options, tier string) *contender {
	return &contender{name, func(b *bench) *target {
		site := rig.Site{Options: options + "\n" + b.startDatabase().Option(), Directive: readsRoute}
		t := b.cache(site, b.startReportingOrigin(), items(0, keyCount, 1), tier)
		t.client.GetUntil(b, tier, itemPath(0))
		return t
	}}
}

// startReportingOrigin says that each response read 25 tags: its item, 4 whole tables, and 5 rows in each of 4 more.
func (b *bench) startReportingOrigin() *origin {
	hash := func(value any) string { return fmt.Sprintf("%.4x", sha256.Sum256(fmt.Append(nil, value))) }
	return b.startOriginWith(productJSON(smallBody), func(h http.Header, r *http.Request) {
		random := randomFor(r)
		reads := []string{"items:id=" + hash(path.Base(r.URL.Path))}
		for table := range 4 {
			var rows []string
			for range 5 {
				rows = append(rows, hash(random.IntN(groupNames)))
			}
			reads = append(reads, fmt.Sprintf("whole%d, part%[1]d:id=%s", table, strings.Join(rows, ".")))
		}
		h.Set("Cache-Reads", strings.Join(reads, ", "))
	})
}

// measureReads commits single rows of a listed table, while entries that read its other rows should go on hitting.
// Redis's log of purged groups fills up in the first of two runs, so only the second shows what Redis keeps of rows.
func measureReads(b *bench) {
	db := b.startDatabase()
	db.SQL(b, wideItems)
	redis := rig.StartRedis(b)
	o := b.startReportingOrigin()
	var nodes []*rig.Node
	for range 3 {
		node := b.startNode(rig.Site{Options: db.Option(), Directive: readsRoute}, redis, o)
		node.Warm(b, itemPath(0))
		nodes = append(nodes, node)
	}
	node := nodes[0]
	b.warm(node.Client, items(0, keyCount, 1), "hit")

	stored := func() int64 { return redis.Stat(b, "used_memory") - redis.Stat(b, "mem_clients_normal") }
	for _, run := range []string{"first", "second"} {
		before := stored()
		pgbench := b.pgbench(db, keyCount, lastWideItem, "-c8", "-R2000", fmt.Sprint("-T", 5*b.seconds))
		out, lag, caughtUp := b.lagDuring(pgbench, node)
		grown := stored() - before
		calls := o.calls.Load()
		rig.Must(b, sendAll(node.Client, items(0, keyCount, 1)))
		b.report("Single-row commits to a listed table of 20 columns, "+run+" run",
			"%s/s; the feed's lag at most %.2f s, and it caught up in %s; %d of %s entries that read other rows "+
				"were purged; Redis grew by %s KiB",
			find(`tps = (\d+)`, out), lag, millis(caughtUp), o.calls.Load()-calls, whole(keyCount), whole(grown>>10))
	}

	db.SQL(b, "UPDATE items SET version = 1 WHERE id = 1")
	b.awaitFeed(node)
	node.Get(b, itemPath(1)).Want(b, "!hit")
}
