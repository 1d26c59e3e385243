package postgres

import (
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

const totals = "CREATE MATERIALIZED VIEW totals AS SELECT sum(price) FROM products;"

// wantPurgedForCatalog waits until the reader has checked the catalog again, and checks what was purged by then.
func (n *testNode) wantPurgedForCatalog(t testing.TB, want ...string) {
	t.Helper()
	now := n.stamp(time.Now())
	rig.Eventually(t, "the catalog is checked", func() bool {
		proof := n.proof.Load()
		return proof.asked-stamp(proof.catalogLag) >= now
	})
	n.wantPurged(t, want...)
}

// migrate runs DDL, and waits for its purge, so that later checks do not see it.
func (n *testNode) migrate(t testing.TB, db *rig.Postgres, statement string) {
	t.Helper()
	db.SQL(t, statement)
	n.wantPurgedForCatalog(t, purgedAll)
}

func runScriptOfCheck(t *testing.T, db *rig.Postgres) {
	findings, _ := check(t, db, catalog.Needs{All: true})
	for _, finding := range findings {
		db.SQL(t, strings.Join(finding.SQL, ""))
	}
}

func TestDDL(t *testing.T) {
	t.Parallel()
	server := rig.StartPostgres(t, "synchronous_standby_names=absent", "synchronous_commit=local")
	onDatabases(t, server, map[string]func(*testing.T, *rig.Postgres){
		"in the catalog":     testDDLInTheCatalog,
		"in the log":         testDDLInTheLog,
		"not visible yet":    testInvisibleDDL,
		"during a takeover":  testDDLDuringATakeover,
		"new ancestor":       testNewAncestor,
		"loaded and renamed": testSchemaLoadedAndRenamed,
		"unreadable catalog": testUnreadableCatalog,
	})
}

func testDDLInTheCatalog(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+totals+publishAll)
	n := startReader(t, db.URL(), needing("products id", "totals"))
	rig.WantEqual(t, "a rule for the view serves", n.serves("totals"), true)
	schema := n.Schema()

	db.SQL(t, "TRUNCATE products")
	db.SQL(t, "REFRESH MATERIALIZED VIEW totals")
	n.wantPurgedForCatalog(t, "truncate public.products ?", "truncate public.totals ")
	rig.WantEqual(t, "the schema before DDL", n.Schema(), schema)

	n.migrate(t, db, "ALTER TABLE products ADD name text")
	rig.WantEqual(t, "the schema has changed", n.Schema() != schema, true)
}

// The catalog is locked throughout, so only the log can bring these purges.
func testDDLInTheLog(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+totals+"CREATE TABLE mid (id int); CREATE TABLE leaf () INHERITS (mid); CREATE TABLE root ()")
	runScriptOfCheck(t, db)
	n := startReader(t, db.URL(), needing("totals", "root"))
	stallCatalog(t, db)

	db.SQL(t, "REFRESH MATERIALIZED VIEW totals; INSERT INTO leaf VALUES (1)")
	n.wantPurged(t, "truncate public.totals ")
	schema := n.Schema()
	db.SQL(t, "ALTER TABLE mid INHERIT root")
	n.wantPurged(t, purgedAll)
	rig.WantEqual(t, "the schema has changed", n.Schema() != schema, true)
	schema = n.Schema()
	db.SQL(t, "INSERT INTO leaf VALUES (2)")
	n.wantPurged(t, "insert public.leaf ")
	rig.WantEqual(t, "the schema after a row", n.Schema(), schema)
}

// stallCatalog locks a part of the catalog that few but the watch read, and waits until the watch is stuck on it.
// DDL then purges nothing, which also suits tests that are about the rows after it.
func stallCatalog(t *testing.T, db *rig.Postgres) (release func()) {
	release = begin(t, db, "LOCK pg_ts_config_map")
	db.SQL(t, "SELECT pg_current_xact_id()")
	const waiting = "SELECT count(*) FROM pg_locks WHERE relation = 'pg_ts_config_map'::regclass AND NOT granted"
	rig.Eventually(t, "the watch waits", func() bool { return db.SQL(t, waiting) == "1" })
	return release
}

func testInvisibleDDL(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products)
	runScriptOfCheck(t, db)
	n := startReader(t, db.URL(), needing("products id"))
	reveal := commitInvisibly(t, db, "CREATE VIEW cheap AS TABLE products")
	n.wantPurgedForCatalog(t)
	reveal()
	n.wantPurged(t, purgedAll)
}

// The DDL commits while the new reader makes its slot, which is after it has connected and before it reads the log.
func testDDLDuringATakeover(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	commit := begin(t, db, "ALTER TABLE products ADD name text")
	n := newNode(t, patient(t, db.URL()), nil, needing("products id"))
	rig.Eventually(t, "the slot is being made", func() bool { return slots(t, db) != "" })
	rig.WantSame(t, "purged before the commit", n.sink.take(), nil)
	commit()
	n.awaitServing(t, "products")
	n.wantPurged(t, purgedAll)
}

func testNewAncestor(t *testing.T, db *rig.Postgres) {
	db.SQL(t, `CREATE TABLE root (); CREATE TABLE top ();
		CREATE TABLE mid (id int) INHERITS (top); CREATE TABLE leaf () INHERITS (mid);`+publishAll)
	n := startReader(t, db.URL(), needing("root id"))
	db.SQL(t, "INSERT INTO leaf VALUES (1)")
	n.wantPurged(t)

	slot := slots(t, db)
	reveal := commitInvisibly(t, db, "INSERT INTO leaf VALUES (2)")
	rig.Eventually(t, "the commit is read", func() bool { return n.Status().Changes["public.leaf"][Insert] == 2 })
	n.migrate(t, db, "ALTER TABLE root RENAME TO former; ALTER TABLE top RENAME TO root")
	reveal()
	n.wantPurged(t, purgedAll)
	db.SQL(t, "INSERT INTO leaf VALUES (3)")
	n.wantPurged(t, "insert public.leaf 3")

	n.migrate(t, db, "ALTER TABLE mid NO INHERIT root")
	db.SQL(t, "INSERT INTO leaf VALUES (4)")
	n.wantPurged(t)
	rig.WantEqual(t, "the slot", slots(t, db), slot)
}

// No reading of the catalog shows the schema under its first name.
func testSchemaLoadedAndRenamed(t *testing.T, db *rig.Postgres) {
	db.SQL(t, publishAll)
	n := startReader(t, db.URL(), needing("live.items id"))
	release := stallCatalog(t, db)
	db.SQL(t, "CREATE SCHEMA loading; CREATE TABLE loading.items (id int); INSERT INTO loading.items VALUES (1)")
	n.wantPurged(t)
	db.SQL(t, "ALTER SCHEMA loading RENAME TO live")
	release()
	n.wantPurgedForCatalog(t, purgedAll)
	db.SQL(t, "INSERT INTO live.items VALUES (2)")
	n.wantPurged(t, "insert live.items 2")
}

// Without a check of the catalog, DDL could go unpurged, so routes stop serving. Barriers go on.
func testUnreadableCatalog(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	n := startReader(t, db.URL(), needing("products id"))
	release := stallCatalog(t, db)
	stalled := time.Now()

	db.SQL(t, "DELETE FROM products WHERE id = 1")
	n.wantPurged(t, "delete public.products 1")
	maxLagLater := stalled.Add(n.settings.MaxLag)
	rig.WantEqual(t, "serves max_lag after the stall", n.Serves(maxLagLater, nil), false)

	release()
	n.wantPurgedForCatalog(t)
	rig.WantEqual(t, "serves then, once the catalog is checked", n.Serves(maxLagLater, nil), true)
}
