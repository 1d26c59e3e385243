package postgres

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

func TestTheReaderHarmsNoServer(t *testing.T) {
	t.Parallel()
	server := rig.StartPostgres(t, "synchronous_commit=local", "max_wal_size=32MB", "min_wal_size=32MB")
	onDatabases(t, server, map[string]func(*testing.T, *rig.Postgres){
		"synchronous standby": testSynchronousStandby,
		"idle transaction":    testIdleTransaction,
		"large row":           testLargeRow,
		"savepoints":          testSavepoints,
		"foreign functions":   testFunctionsOfOtherRoles,
		"idle queries":        testIdleQueries,
	})
}

func setStandbyNames(t *testing.T, db *rig.Postgres, names string) {
	db.SQL(t, "ALTER SYSTEM SET synchronous_standby_names = '"+names+"'")
	db.SQL(t, "SELECT pg_reload_conf()")
	rig.Eventually(t, "the setting holds", func() bool { return db.SQL(t, "SHOW synchronous_standby_names") == names })
}

func (n *testNode) awaitError(t *testing.T, part string) {
	t.Helper()
	rig.Eventually(t, "the status says "+part, func() bool { return strings.Contains(n.Status().Error, part) })
}

func testSynchronousStandby(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	setStandbyNames(t, db, "absent")
	running := startReader(t, db.URL(), needing("products id"))
	setStandbyNames(t, db, "*")
	reveal := commitInvisibly(t, db, "DELETE FROM products")
	starting := newNode(t, patient(t, db.URL()), nil, needing("products id"))
	running.awaitError(t, "synchronous standby")
	starting.awaitError(t, "synchronous standby")
	rig.Eventually(t, "the slot is gone", func() bool { return slots(t, db) == "" })
	rig.WantEqual(t, "rows, while the commit waits", db.SQL(t, "SELECT count(*) FROM products"), "2")

	reveal()
	setStandbyNames(t, db, "")
	running.awaitServing(t)
}

func TestWhichStandbyNamesTakeInTheReader(t *testing.T) {
	for names, want := range map[string]bool{
		"": false, "one, two": false, `"my cache too"`: false, "my": false,
		"*": true, `"*"`: true, "ANY 1 (one,*)": true, `FIRST 2 (one, "My Cache")`: true,
	} {
		server := catalog.Server{StandbyNames: names, Application: "my cache"}
		rig.WantEqual(t, names, server.CheckStandbyNames() != nil, want)
	}
}

// The server prefers a function or an operator whose types match exactly to its own, wherever that is in the search
// path. It would run with the rights of the cache's role.
func testFunctionsOfOtherRoles(t *testing.T, db *rig.Postgres) {
	for _, signature := range []string{
		"to_jsonb(pg_publication)", "json_agg(name)", "json_agg(text)", "array_agg(bigint)", "unnest(oid[])",
		"compare(numeric, bigint)",
	} {
		db.SQL(t, "CREATE FUNCTION "+signature+" RETURNS bool LANGUAGE plpgsql AS 'BEGIN RAISE ''called''; END'")
	}
	db.SQL(t, "CREATE OPERATOR > (function = compare, leftarg = numeric, rightarg = bigint);"+products+publishAll)
	sink := needing("products id")
	check(t, db, sink.needs)
	n := startReader(t, db.URL(), sink)
	db.SQL(t, "DELETE FROM products WHERE id = 1")
	n.wantPurged(t, "delete public.products 1")
	rig.Must(t, n.reading.Load().control.checkHarm(t.Context(), strings.TrimSuffix(slots(t, db), "|t")))
}

// While nothing happens, the reader sends only its samples. It still notices a setting that makes it a standby.
func testIdleQueries(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	n := startReader(t, db.URL(), needing("products id"))
	const lastQueries = `SELECT bool_and(query LIKE 'SELECT pg_current_snapshot()%') FROM pg_stat_activity
		WHERE datname = current_database() AND usename = 'cache' AND backend_type = 'client backend'`
	quietSince := time.Now()
	rig.Eventually(t, "only samples are sent", func() bool {
		if db.SQL(t, lastQueries) != "t" {
			quietSince = time.Now()
		}
		return time.Since(quietSince) > 3*pingInterval
	})
	setStandbyNames(t, db, "*")
	n.awaitError(t, "synchronous standby")
	setStandbyNames(t, db, "")
}

func testIdleTransaction(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	n := startReader(t, db.URL(), needing("products id"))
	commit := begin(t, db, "DELETE FROM products WHERE id = 1")
	for _, slot := range []string{"the slot in use", "the next, which waits for the transaction"} {
		var before string
		rig.Eventually(t, slot+" is there", func() bool {
			before = slots(t, db)
			return before != ""
		})
		for range 6 { // segments of 16 MB
			db.SQL(t, "UPDATE products SET price = 0 WHERE id = 2; SELECT pg_switch_wal()")
		}
		rig.Eventually(t, slot+" is dropped", func() bool { return !strings.Contains(slots(t, db), before) })
	}
	rig.WantText(t, n.logged(), "twice max_wal_size")
	n.sink.take()
	commit()
	n.awaitServing(t)
	n.wantPurged(t, purgedAll)
}

func testLargeRow(t *testing.T, db *rig.Postgres) {
	db.SQL(t, "CREATE TABLE files (id int PRIMARY KEY, data text);"+publishAll)
	n := startReader(t, db.URL(), needing("files id"))
	const insert = "INSERT INTO files VALUES (%d, repeat('x', %d))"
	db.SQL(t, fmt.Sprintf(insert, 1, largestRow-1024))
	n.wantPurged(t, "insert public.files 1")

	db.SQL(t, fmt.Sprintf(insert, 2, largestRow))
	rig.Eventually(t, "the gap is purged", func() bool { return n.Status().Gaps == 2 })
	n.awaitServing(t)
	n.wantPurged(t, purgedAll)
	rig.WantText(t, n.logged(), errLargeRow.Error())
}

// startAround makes a slot while one transaction after another is open, as on a busy server. It calls last in the
// final wait, so what last commits lies before the slot's start.
func startAround(t *testing.T, db *rig.Postgres, last func()) *testNode {
	awaitWaitFor := func(marker string) {
		const query = `SELECT count(*) FROM pg_locks JOIN pg_stat_activity ON backend_xid = transactionid
			WHERE NOT granted AND query LIKE '%%%s'`
		rig.Eventually(t, "the slot waits", func() bool { return db.SQL(t, fmt.Sprintf(query, marker)) == "1" })
	}
	commitFirst := begin(t, db, "SELECT pg_current_xact_id() AS first")
	n := newNode(t, patient(t, db.URL()), nil, needing("products id"))
	awaitWaitFor("first")
	commitSecond := begin(t, db, "SELECT pg_current_xact_id() AS second")
	commitFirst()
	awaitWaitFor("second")
	last()
	commitSecond()
	n.awaitServing(t)
	n.wantPurged(t, purgedAll)
	return n
}

// The server cannot export a snapshot with so many open subtransactions.
func testSavepoints(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	var commit func()
	n := startAround(t, db, func() {
		commit = begin(t, db, `DO $$ BEGIN FOR i IN 3..1000 LOOP
			BEGIN INSERT INTO products VALUES (i); EXCEPTION WHEN unique_violation THEN NULL; END;
		END LOOP; END $$`)
		db.SQL(t, "DELETE FROM products WHERE id = 1")
	})
	commit()
	rig.Must(t, n.Await(t.Context()))
	rig.WantEqual(t, "the last row is purged", n.sink.has("insert public.products 1000"), true)
}

func testCommitBeforeTheStart(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	var reveal func()
	n := startAround(t, db, func() { reveal = commitInvisibly(t, db, "DELETE FROM products") })
	reveal()
	n.wantPurged(t, purgedAll)
}
