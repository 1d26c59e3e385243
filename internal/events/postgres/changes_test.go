package postgres

import (
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

func TestChanges(t *testing.T) {
	t.Parallel()
	onDatabases(t, rig.StartPostgres(t, "timezone=Asia/Tokyo"), map[string]func(*testing.T, *rig.Postgres){
		"operations":           testOperations,
		"values as text":       testValuesAsText,
		"lists":                testLists,
		"not utf8":             testBytesThatAreNotUTF8,
		"no conversion":        testByteThatCannotBeConverted,
		"out of line values":   testOutOfLineValues,
		"partitions":           testPartitions,
		"published as root":    testPublishedAsRoot,
		"dropped partition":    testDroppedPartition,
		"altered publication":  testAlteredPublication,
		"locked table":         testLockedTable,
		"renamed parent":       testRenamedParent,
		"names are exact":      testNamesAreExact,
		"unpublished tables":   testUnpublishedTables,
		"holes under fallback": testHolesUnderFallBack,
	})
}

func testOperations(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	n := startReader(t, db.URL(), needing("products id price"))
	for _, step := range []struct{ statement, want string }{
		{"INSERT INTO products VALUES (3, NULL)", "insert public.products 3,NULL"},
		{"UPDATE products SET price = 11 WHERE id = 1", "update public.products 1,? > 1,11"},
		{"UPDATE products SET id = 4 WHERE id = 1", "update public.products 1,? > 4,11"},
		{"DELETE FROM products WHERE id = 3", "delete public.products 3,?"},
		{"ALTER TABLE products REPLICA IDENTITY FULL", purgedAll},
		{"UPDATE products SET price = 21 WHERE id = 2", "update public.products 2,20 > 2,21"},
		{"DELETE FROM products WHERE id = 2", "delete public.products 2,21"},
		{"ALTER TABLE products DROP price", purgedAll},
		{"INSERT INTO products VALUES (5)", "insert public.products 5,?"},
		{"TRUNCATE products", "truncate public.products ?,?"},
	} {
		if step.want == purgedAll {
			n.migrate(t, db, step.statement)
			continue
		}
		db.SQL(t, step.statement)
		n.wantPurged(t, step.want)
	}
	db.SQL(t, "BEGIN; INSERT INTO products VALUES (6); ROLLBACK")
	n.wantPurged(t)

	rig.WantEqual(t, "lines about the old value", strings.Count(n.logged(), string(noOldValue)), 1)
	rig.WantText(t, n.logged(), `ALTER TABLE "public"."products" REPLICA IDENTITY FULL`, string(noSuchColumn))
	rig.WantText(t, n.Status().String(),
		"postgres feed: ok", "public.products: 2 insert, 3 update, 2 delete, 1 truncate")
}

func testValuesAsText(t *testing.T, db *rig.Postgres) {
	db.SQL(t, `CREATE DOMAIN flag AS boolean;
		CREATE TABLE things (yes boolean, no flag, letter text, code char(4), at timestamptz, empty text);`+publishAll)
	n := startReader(t, db.URL(), needing("things yes no letter code at empty"))
	db.SQL(t, "INSERT INTO things VALUES (true, false, 't', 'é', '2026-01-02 04:04:05+01', '')")
	n.wantPurged(t, "insert public.things true,false,t,é,2026-01-02 03:04:05+00,")
}

func testOutOfLineValues(t *testing.T, db *rig.Postgres) {
	db.SQL(t, `CREATE TABLE pages (id int PRIMARY KEY, views int, body text);
		ALTER TABLE pages ALTER body SET STORAGE EXTERNAL;
		INSERT INTO pages VALUES (1, 0, repeat('x', 10000));`+publishAll)
	n := startReader(t, db.URL(), needing("pages body"))
	db.SQL(t, "UPDATE pages SET views = 1")
	n.wantPurged(t, "update public.pages ? > ?")
	rig.WantText(t, n.logged(), string(unchangedToast))

	n.migrate(t, db, "ALTER TABLE pages REPLICA IDENTITY FULL")
	db.SQL(t, "UPDATE pages SET views = 2")
	body := strings.Repeat("x", 40)
	n.wantPurged(t, "update public.pages "+body+" > "+body)
}

func testPartitions(t *testing.T, db *rig.Postgres) {
	db.SQL(t, `CREATE TABLE orders (id int PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (id);
		CREATE TABLE lowest PARTITION OF low FOR VALUES FROM (0) TO (5);
		CREATE TABLE loose (id int PRIMARY KEY);`+publishAll)
	n := startReader(t, db.URL(), needing("orders id"))
	stallCatalog(t, db)
	db.SQL(t, "INSERT INTO orders VALUES (1); INSERT INTO loose VALUES (20)")
	n.wantPurged(t, "insert public.lowest 1")

	db.SQL(t, "CREATE TABLE high PARTITION OF orders FOR VALUES FROM (10) TO (20)")
	db.SQL(t, "UPDATE orders SET id = 11")
	n.wantPurged(t, "delete public.lowest 1", "insert public.high 11")

	db.SQL(t, "ALTER TABLE orders ATTACH PARTITION loose FOR VALUES FROM (20) TO (30)")
	db.SQL(t, "INSERT INTO orders VALUES (21); TRUNCATE high")
	n.wantPurged(t, "insert public.loose 21", "truncate public.high ?")
}

// The root's identity is full and the partition's is not, so the log has NULL for the old values that it lacks.
func testPublishedAsRoot(t *testing.T, db *rig.Postgres) {
	db.SQL(t, `CREATE TABLE sales (id int PRIMARY KEY, shop int) PARTITION BY RANGE (id);
		CREATE TABLE rest PARTITION OF sales DEFAULT; INSERT INTO sales VALUES (1, 7);
		ALTER TABLE sales REPLICA IDENTITY FULL;
		CREATE PUBLICATION redis_cache FOR ALL TABLES WITH (publish_via_partition_root)`)
	n := startReader(t, db.URL(), needing("sales id shop"))
	db.SQL(t, "UPDATE sales SET id = 2, shop = NULL; DELETE FROM sales")
	n.wantPurged(t, "update public.sales 1,? > 2,NULL", "delete public.sales 2,?")
}

func testDroppedPartition(t *testing.T, db *rig.Postgres) {
	db.SQL(t, `CREATE TABLE orders (id int PRIMARY KEY) PARTITION BY LIST (id);
		CREATE TABLE rest PARTITION OF orders DEFAULT; INSERT INTO orders VALUES (1);`+publishAll)
	n := startReader(t, db.URL(), needing("orders id"))
	stallCatalog(t, db)
	db.SQL(t, "DELETE FROM rest; DROP TABLE rest")
	rig.Must(t, n.Await(t.Context()))
	// The reader still finds the partition's parent if it decodes the commit before that is visible.
	if !n.sink.has(purgedAll) && !n.sink.has("delete public.rest 1") {
		t.Errorf("purged %q", n.sink.take())
	}
}

// The log leaves out what an open transaction did to a table before that was published.
func testAlteredPublication(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+"CREATE PUBLICATION redis_cache")
	n := startReader(t, db.URL(), needing("products id"))
	commit := begin(t, db, "DELETE FROM products")
	db.SQL(t, "ALTER PUBLICATION redis_cache ADD TABLE products")
	rig.Eventually(t, "the status says why", func() bool { return n.Status().Error == errOpenWrites.Error() })
	rig.WantEqual(t, "serves", n.serves("products"), false)
	commit()
	n.awaitServing(t, "products")
	n.wantPurged(t, purgedAll)
}

func testLockedTable(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+"CREATE TABLE migrating (id int);"+publishAll)
	n := startReader(t, db.URL(), needing("products id"))
	begin(t, db, "LOCK migrating")
	n.migrate(t, db, "CREATE TABLE other (id int)")
	db.SQL(t, "DELETE FROM products WHERE id = 1")
	n.wantPurged(t, "delete public.products 1")
}

// The log describes a partition anew when it changes, but not when its parent does.
func testRenamedParent(t *testing.T, db *rig.Postgres) {
	db.SQL(t, `CREATE TABLE orders (id int); CREATE TABLE successor (id int) PARTITION BY LIST (id);
		CREATE TABLE rest PARTITION OF successor DEFAULT;`+publishAll)
	n := startReader(t, db.URL(), needing("orders id"))
	db.SQL(t, "INSERT INTO successor VALUES (1)")
	n.wantPurged(t)

	n.migrate(t, db, "ALTER TABLE orders RENAME TO former; ALTER TABLE successor RENAME TO orders")
	db.SQL(t, "INSERT INTO orders VALUES (2)")
	n.wantPurged(t, "insert public.rest 2")
}

func testNamesAreExact(t *testing.T, db *rig.Postgres) {
	db.SQL(t, `CREATE SCHEMA shop;
		CREATE TABLE "Users" (id int); CREATE TABLE shop."Users" (id int); CREATE TABLE users (id int);
		CREATE TABLE items (id int); CREATE TABLE shop.items (id int);
		CREATE PUBLICATION "It's ""ours"", all" FOR ALL TABLES`)
	settings := patient(t, db.URL())
	settings.Publication = `It's "ours", all`
	n := newNode(t, settings, nil, needing("Users id", "shop.items id"))
	n.awaitServing(t, "Users", "shop.items")
	db.SQL(t, `INSERT INTO "Users" VALUES (1); INSERT INTO shop."Users" VALUES (2); INSERT INTO users VALUES (3);
		INSERT INTO items VALUES (4); INSERT INTO shop.items VALUES (5)`)
	n.wantPurged(t, purgedAll, "insert public.Users 1", "insert shop.Users 2", "insert shop.items 5")
}

func testUnpublishedTables(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+`CREATE TABLE reviews (id int PRIMARY KEY); CREATE VIEW cheap AS SELECT * FROM products;
		CREATE PUBLICATION redis_cache FOR TABLE products`)
	n := startReader(t, db.URL(), needing("products", "reviews", "cheap", "Products"))
	rig.WantSame(t, "unpublished", n.Status().Unpublished, []string{"Products", "cheap", "reviews"})
	rig.WantEqual(t, "a published table serves", n.serves("products"), true)
	rig.WantEqual(t, "with an unpublished one", n.serves("products", "reviews"), false)
	rig.WantText(t, n.logged(),
		"public.reviews is not in the publication", "is a view", "the catalog has public.products")

	db.SQL(t, "ALTER PUBLICATION redis_cache ADD TABLE reviews")
	n.awaitServing(t, "reviews")
	n.wantPurged(t, purgedAll)

	db.SQL(t, "ALTER PUBLICATION redis_cache DROP TABLE products")
	n.awaitDown(t, "products")

	db.SQL(t, "ALTER PUBLICATION redis_cache SET (publish = 'insert')")
	n.awaitDown(t, "reviews")

	db.SQL(t, "DROP PUBLICATION redis_cache")
	n.awaitDown(t)
}

func testHolesUnderFallBack(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+`CREATE UNLOGGED TABLE scratch (id int); CREATE TABLE forgotten (id int);
		CREATE TABLE audit (id int); CREATE PUBLICATION redis_cache FOR TABLE products`)
	n := startReader(t, db.URL(), &recorder{needs: catalog.Needs{All: true, Exempt: []string{"audit"}}})
	rig.WantText(t, n.logged(), "public.scratch is unlogged", "public.forgotten is not in the publication")
	rig.WantEqual(t, "the log names a harmless table", strings.Contains(n.logged(), "audit"), false)
	rig.WantEqual(t, "table * serves", n.serves(catalog.AnyTable), false)
	rig.WantEqual(t, "a rule for a published table serves", n.serves("products"), true)
	rig.WantText(t, n.Status().String(), `"scratch" SET LOGGED`, "harmless table public.scratch")

	db.SQL(t, "DROP TABLE scratch, forgotten")
	n.awaitServing(t, catalog.AnyTable)
	n.wantPurged(t, purgedAll)
	db.SQL(t, "CREATE TABLE later (id int)")
	n.awaitDown(t, catalog.AnyTable)
}
