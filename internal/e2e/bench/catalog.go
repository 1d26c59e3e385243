package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	// manyTables makes a range of tables. A transaction locks each one that it makes, so it cannot make them all.
	manyTables = `DO $$ BEGIN FOR i IN %d..%d LOOP
		EXECUTE format('CREATE TABLE t%%s (id serial PRIMARY KEY, name text, body text, owner int, stars int DEFAULT 0,
			is_public bool, made timestamptz, changed timestamptz)', i);
		END LOOP; END $$`
	tablesAtOnce = 250
	catalogSize  = 5000

	watchTime  = 10 * time.Second
	ddlSamples = 15
)

// measureCatalog is what the watch for DDL costs, on a database with many tables and 200 commits a second.
func measureCatalog(b *bench) {
	db := b.startDatabase()
	for made := 0; made < catalogSize; made += tablesAtOnce {
		db.SQL(b, fmt.Sprintf(manyTables, made+1, made+tablesAtOnce))
	}
	db.SQL(b, "VACUUM ANALYZE")
	pgbench := b.pgbench(db, 2, keyCount-1, "-c2", "-R200", "-T300")
	load := rig.Spawn(b, pgbench, filepath.Join(b.TempDir(), "pgbench.log"))

	node := b.barrierCost("The barrier, with 5,000 tables and 200 commits/s", db)
	watcher := b.catalogWatcher(db)
	var lag float64
	var samples, down int
	busy := b.shareOfCore(watcher, func() {
		status := b.feedStatus(node)
		lag = max(lag, status.Get("lag_seconds").Float())
		samples++
		if status.Get("state").String() != "ok" {
			down++
		}
	})
	delays := b.ddlDelays(db, node)
	if load.Exited() {
		b.Fatal("the load ended early: ", load.Log())
	}
	load.Kill()
	time.Sleep(2 * time.Second) // the last commits bring one more scan
	idle := b.shareOfCore(watcher, func() {})

	b.report("Watching that catalog", "%.1f%% of a server's core, and %.2f%% once it is idle", 100*busy, 100*idle)
	b.report("The feed meanwhile", "its lag at most %.2f s; down in %d of %d samples", lag, down, samples)
	b.report("DDL there with no event trigger, until the old entry no longer hits", "%s, median; %s at most",
		millis(median(delays)), millis(slices.Max(delays)))
}

// catalogWatcher is the process id of the server's session that scans the catalog.
func (b *bench) catalogWatcher(db *rig.Postgres) (pid int) {
	const query = `SELECT pid FROM pg_stat_activity
		WHERE application_name = 'redis_cache' AND query LIKE '%FROM pg_namespace%'`
	rig.Eventually(b, "the catalog is scanned", func() bool {
		var err error
		pid, err = strconv.Atoi(db.SQL(b, query))
		return err == nil
	})
	return pid
}

// shareOfCore is the CPU time of a process in proportion to the time that passes, while it takes samples.
func (b *bench) shareOfCore(pid int, sample func()) float64 {
	began, before := time.Now(), b.cpuTimeOf(pid)
	watch(func() { time.Sleep(watchTime) }, sample)
	return (b.cpuTimeOf(pid) - before).Seconds() / time.Since(began).Seconds()
}

// ddlDelays spreads its statements over the time between two scans, since the delay depends on where they fall.
func (b *bench) ddlDelays(db *rig.Postgres, node *rig.Node) (delays []time.Duration) {
	for i := range ddlSamples {
		node.WarmMemory(b, itemPath(1))
		time.Sleep(time.Duration(i) * 50 * time.Millisecond)
		db.SQL(b, fmt.Sprintf("ALTER TABLE t%d ADD more int", i+1))
		committed := time.Now()
		node.GetUntil(b, "!hit", itemPath(1))
		delays = append(delays, time.Since(committed))
	}
	return delays
}
