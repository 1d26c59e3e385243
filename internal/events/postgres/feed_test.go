package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

const nextTransaction = "SELECT pg_snapshot_xmax(pg_current_snapshot())"

func TestOneNode(t *testing.T) {
	t.Parallel()
	// The server would leave an asynchronous commit unflushed for 10 s, and a synchronous one waits for ever.
	server := rig.StartPostgres(t,
		"wal_writer_delay=10s", "synchronous_standby_names=absent", "synchronous_commit=local")
	onDatabases(t, server, map[string]func(*testing.T, *rig.Postgres){
		"asynchronous commits":    testAsynchronousCommits,
		"invisible commit":        testInvisibleCommit,
		"invisible partition":     testInvisiblePartition,
		"commit before the start": testCommitBeforeTheStart,
		"idle database":           testIdleDatabase,
		"stalled link":            testStalledLink,
		"failed purge":            testFailedPurge,
		"reloads":                 testReloads,
		"late publication":        testLatePublication,
		"gone while waiting":      testGoneWhileWaiting,
		"metrics":                 testMetrics,
	})
}

func testAsynchronousCommits(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	n := startReader(t, db.URL(), needing("products id"))
	for id := 3; id < 23; id++ {
		db.SQL(t, fmt.Sprintf("SET synchronous_commit = off; INSERT INTO products VALUES (%d)", id))
		n.wantPurged(t, fmt.Sprint("insert public.products ", id))
	}

	db.SQL(t, "SET synchronous_commit = off; DELETE FROM products WHERE id = 1")
	n.awaitProofFromNow(t)
	rig.WantSame(t, "purged with no barrier", n.sink.take(), []string{"delete public.products 1"})
}

func (n *testNode) awaitProofFromNow(t *testing.T) {
	t.Helper()
	now := n.stamp(time.Now())
	rig.Eventually(t, "a new proof comes", func() bool { return n.proof.Load().asked >= now })
}

// commitInvisibly leaves a commit in the log, waiting for a standby that never comes, until it is revealed.
func commitInvisibly(t *testing.T, db *rig.Postgres, statement string) (reveal func()) {
	const waiting = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	var committing sync.WaitGroup
	committing.Go(func() {
		if _, err := db.TrySQL("SET synchronous_commit = on; " + statement); err != nil {
			t.Error(err)
		}
	})
	reveal = func() {
		db.SQL(t, "SELECT pg_cancel_backend(pid)"+waiting)
		committing.Wait()
	}
	t.Cleanup(reveal)
	rig.Eventually(t, "the commit waits", func() bool { return db.SQL(t, "SELECT count(*)"+waiting) == "1" })
	return reveal
}

func testInvisibleCommit(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	n := startReader(t, db.URL(), needing("products id"))
	reveal := commitInvisibly(t, db, "DELETE FROM products WHERE id = 1")
	rig.Eventually(t, "the commit is read", func() bool { return len(n.Status().Changes) > 0 })
	n.wantPurged(t)

	db.SQL(t, "DELETE FROM products WHERE id = 2")
	n.wantPurged(t, "delete public.products 2")

	reveal()
	n.wantPurged(t, "delete public.products 1")
}

func testInvisiblePartition(t *testing.T, db *rig.Postgres) {
	db.SQL(t, "CREATE TABLE orders (id int) PARTITION BY LIST (id);"+publishAll)
	n := startReader(t, db.URL(), needing("orders id"))
	stallCatalog(t, db)
	reveal := commitInvisibly(t, db, `CREATE TABLE rest (id int); ALTER TABLE orders ATTACH PARTITION rest DEFAULT;
		INSERT INTO rest VALUES (1)`)
	rig.Eventually(t, "the commit is read", func() bool { return len(n.Status().Changes) > 0 })
	reveal()
	n.wantPurged(t, purgedAll)

	db.SQL(t, "INSERT INTO orders VALUES (2)")
	n.wantPurged(t, "insert public.rest 2")
}

// An open transaction leaves a part of the log unflushed, which the feed must neither wait for nor flush for ever.
func testIdleDatabase(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	n := startReader(t, db.URL(), needing("products id"))
	n.awaitProofFromNow(t)
	begin(t, db, "DELETE FROM products")

	before := db.SQL(t, nextTransaction)
	for range 4 {
		n.awaitProofFromNow(t)
		n.wantPurged(t)
	}
	rig.WantEqual(t, "the next transaction", db.SQL(t, nextTransaction), before)
}

func testStalledLink(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	link := rig.StartLink(t, db.Addr)
	n := startReader(t, db.URLVia(link.Addr), needing("products id"))
	link.Stall()
	db.SQL(t, "DELETE FROM products WHERE id = 1")
	rig.WantEqual(t, "serves max_lag after the commit", n.Serves(time.Now().Add(rig.Patience), nil), false)

	impatient := n.settings
	impatient.MaxLag = 200 * time.Millisecond
	n.Configure(impatient, n.sink)
	if n.Await(t.Context()) == nil {
		t.Error("a barrier passed over a stalled link")
	}
	rig.WantEqual(t, "the next barrier", n.Await(t.Context()), errDown)
	rig.Eventually(t, "the server drops the slot", func() bool { return slots(t, db) == "" })

	n.Configure(n.settings, n.sink)
	rig.Eventually(t, "the reader gives up", func() bool { return n.Status().Error != "" })
	link.Restore()
	n.awaitServing(t)
	n.wantPurged(t, purgedAll)
}

func testFailedPurge(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	n := startReader(t, db.URL(), needing("products id"))
	n.sink.fails.Store(true)
	db.SQL(t, "DELETE FROM products")
	rig.WantEqual(t, "the barrier", n.Await(t.Context()), errDown)
	n.sink.fails.Store(false)
	n.awaitServing(t)
	n.wantPurged(t, purgedAll)
}

func testReloads(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	n := startReader(t, db.URL(), needing("products id"))
	slot := slots(t, db)

	n.sink = needing("products id")
	n.Configure(n.settings, n.sink)
	n.wantPurged(t)
	db.SQL(t, "DELETE FROM products WHERE id = 1")
	n.wantPurged(t, "delete public.products 1")

	reveal := commitInvisibly(t, db, "DELETE FROM products")
	rig.Eventually(t, "the commit is read", func() bool { return n.Status().Changes["public.products"][Delete] == 2 })
	n.sink = needing("products price")
	n.Configure(n.settings, n.sink)
	n.awaitServing(t)
	n.wantPurged(t, purgedAll)
	reveal()
	n.wantPurged(t, purgedAll)
	rig.WantEqual(t, "the slot", slots(t, db), slot)

	n.Configure(n.settings, needing())
	rig.Eventually(t, "a feed without rules gives up its slot", func() bool { return slots(t, db) == "" })
	rig.WantEqual(t, "the state", n.Status().State, stateUnused)
}

func testLatePublication(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products)
	n := newNode(t, patient(t, db.URL()), nil, needing("products id"))
	rig.Eventually(t, "the status says", func() bool { return strings.Contains(n.Status().Error, "does not exist") })
	rig.WantEqual(t, "the barrier", n.Await(t.Context()), errDown)
	db.SQL(t, publishAll)
	n.awaitServing(t, "products")
}

func testGoneWhileWaiting(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	begin(t, db, "DELETE FROM products")
	link := rig.StartLink(t, db.Addr)
	newNode(t, patient(t, db.URLVia(link.Addr)), nil, needing("products id"))
	rig.Eventually(t, "the slot is being made", func() bool { return slots(t, db) != "" })
	link.Cut()
	rig.Eventually(t, "the server drops the slot", func() bool { return slots(t, db) == "" })
}

func testMetrics(t *testing.T, db *rig.Postgres) {
	db.SQL(t, publishAll)
	n := startReader(t, db.URL(), &recorder{needs: catalog.Needs{All: true}})
	for i := range mostTables + 5 {
		n.meter.countsOf(catalog.Name{Schema: "public", Name: fmt.Sprint("t", i)}).add(Insert)
	}
	registry := prometheus.NewPedanticRegistry()
	rig.Must(t, registry.Register(n.Feed))
	families, err := registry.Gather()
	rig.Must(t, err)
	series := map[string]int{}
	for _, family := range families {
		series[strings.TrimPrefix(family.GetName(), metricPrefix)] = len(family.GetMetric())
	}
	rig.WantEqual(t, "metrics", len(series), 8)
	rig.WantEqual(t, "series of changes", series["changes_total"], mostTables+1)
	rig.WantEqual(t, "changes to further tables", n.Status().Changes[otherTables][Insert], 5)
}

func TestARestartIsAGap(t *testing.T) {
	t.Parallel()
	db := rig.StartPostgres(t)
	db.SQL(t, products+publishAll)
	n := startReader(t, db.URL(), needing("products id"))
	db.Crash()
	n.awaitDown(t)
	if err := n.Await(context.Background()); !errors.Is(err, errDown) {
		t.Errorf("the barrier: got %v", err)
	}
	db.Restart(t)
	n.awaitServing(t)
	n.wantPurged(t, purgedAll)

	wrong := newNode(t, patient(t, strings.Replace(db.URL(), "@", "-not@", 1)), nil, needing("products"))
	rig.Eventually(t, "the status says why", func() bool { return strings.Contains(wrong.Status().Error, "password") })
	said := []string{n.logged(), wrong.logged(), wrong.Status().String()}
	if slices.ContainsFunc(said, func(text string) bool { return strings.Contains(text, rig.PostgresPassword) }) {
		t.Errorf("the password is in %q", said)
	}
}
