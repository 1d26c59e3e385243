package postgres

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

const untidySchema = products + `
	CREATE TABLE "Keyless" (n int); INSERT INTO "Keyless" VALUES (1);
	CREATE TABLE reviews (id int PRIMARY KEY, product_id int); INSERT INTO reviews VALUES (1, 1);
	CREATE UNLOGGED TABLE scratch (n int); INSERT INTO scratch VALUES (1);
	CREATE TABLE orders (n int) PARTITION BY LIST (n);
	CREATE TABLE one PARTITION OF orders FOR VALUES IN (1); CREATE TABLE rest PARTITION OF orders DEFAULT;
	INSERT INTO orders VALUES (1), (2);`

const applicationWrites = `UPDATE products SET price = 1; UPDATE "Keyless" SET n = n; UPDATE reviews SET product_id = 1;
	UPDATE scratch SET n = n; UPDATE orders SET n = n`

func check(t *testing.T, db *rig.Postgres, needs catalog.Needs) (findings []catalog.Finding, text string) {
	t.Helper()
	findings, err := Check(t.Context(), patient(t, db.URL()), needs)
	rig.Must(t, err)
	return findings, fmt.Sprint(findings)
}

func isFatal(findings []catalog.Finding) bool {
	return slices.ContainsFunc(findings, func(f catalog.Finding) bool { return f.Fatal })
}

func TestCheckMendsWithoutBreakingTheApplication(t *testing.T) {
	t.Parallel()
	server := rig.StartPostgres(t)
	named := needing("products id", "Keyless", "reviews product_id", "scratch", "orders n").needs
	all := catalog.Needs{All: true, Tables: map[string][]string{"reviews": {"product_id"}}}
	const create = "CREATE PUBLICATION redis_cache "
	cases := []struct {
		publication string
		needs       catalog.Needs
		want        string
	}{
		{"", named, "the publication redis_cache does not exist"},
		{"", all, "FOR ALL TABLES"},
		{create + "FOR TABLE products", named, "public.one is not in the publication"},
		{create + "FOR TABLE products", all, "table * bypass the cache: public.scratch is unlogged"},
		{create + "FOR ALL TABLES WITH (publish = 'insert')", all, "without update, delete, truncate"},
		{
			create + "FOR TABLE orders WITH (publish = 'insert', publish_via_partition_root)",
			needing("one").needs,
			"are published as those of public.orders",
		},
		{create + "FOR TABLE products WHERE (id > 1), reviews (id)", named, "with a row filter"},
		{create + "FOR TABLE reviews (id, product_id)", named, "outside the replica identity"},
	}
	hasColumnLists := server.SQL(t, "SELECT current_setting('server_version_num')::int >= 150000") == "t"
	if !hasColumnLists {
		cases = cases[:len(cases)-2] // 14 has no row filters or column lists
	}
	for i, c := range cases {
		t.Run(c.want, func(t *testing.T) {
			db := server.NewDatabase(t, fmt.Sprint("case", i))
			db.SQL(t, untidySchema+c.publication)
			before := db.SQL(t, nextTransaction)
			findings, text := check(t, db, c.needs)
			rig.WantEqual(t, "the next transaction", db.SQL(t, nextTransaction), before)
			rig.WantEqual(t, "is fatal", isFatal(findings), true)
			rig.WantText(t, text, c.want)
			for _, finding := range findings {
				for _, statement := range finding.SQL {
					db.SQL(t, statement)
					db.SQL(t, applicationWrites)
				}
			}
			findings, _ = check(t, db, c.needs)
			for _, finding := range findings {
				if finding.Fatal || len(finding.SQL) > 0 {
					t.Errorf("left: %v", finding)
				}
			}
		})
	}

	t.Run("tables that cannot log whole rows", func(t *testing.T) {
		db := server.NewDatabase(t, "obstacles")
		db.SQL(t, untidySchema+`ALTER TABLE "Keyless" ADD twice int GENERATED ALWAYS AS (2 * n) STORED`)
		if hasColumnLists {
			db.SQL(t, "CREATE PUBLICATION other FOR TABLE reviews (id)")
		}
		findings, text := check(t, db, all)
		for _, finding := range findings {
			db.SQL(t, strings.Join(finding.SQL, ""))
		}
		db.SQL(t, applicationWrites)
		rig.WantEqual(t, "names the list", strings.Contains(text, "column list in another publication"), hasColumnLists)
	})

	t.Run("generated columns", func(t *testing.T) {
		if server.SQL(t, "SELECT current_setting('server_version_num')::int >= 180000") != "t" {
			t.Skip("only from version 18 on can a generated column make an update fail")
		}
		const stored = `CREATE TABLE keyed (n int, id int GENERATED ALWAYS AS (n) STORED PRIMARY KEY);
			CREATE TABLE keyless (n int, twice int GENERATED ALWAYS AS (2 * n) STORED);
			CREATE TABLE reviews (id int PRIMARY KEY, product_id int, twice int GENERATED ALWAYS AS (2 * id) STORED);
			CREATE TABLE whole (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) VIRTUAL);
			ALTER TABLE whole REPLICA IDENTITY FULL;`
		const writes = "DELETE FROM keyed; DELETE FROM keyless; DELETE FROM reviews; DELETE FROM whole"
		for i, c := range []struct{ setUp, left string }{
			{"", "[]"},
			{create + "FOR TABLE reviews", "is not FOR ALL TABLES"},
			{create + "FOR ALL TABLES WITH (publish = 'insert')", "[]"},
			{"CREATE PUBLICATION other FOR TABLE reviews", "that another publication leaves out"},
			{"ALTER TABLE whole DROP CONSTRAINT whole_pkey", "has a virtual generated column"},
		} {
			db := server.NewDatabase(t, fmt.Sprint("generated", i))
			db.SQL(t, stored+c.setUp)
			findings, _ := check(t, db, all)
			for _, finding := range findings {
				for _, statement := range finding.SQL {
					db.SQL(t, statement)
					db.SQL(t, writes)
				}
			}
			_, text := check(t, db, all)
			rig.WantText(t, text, c.left)
		}
	})

	t.Run("what SQL cannot mend", func(t *testing.T) {
		server.SQL(t, products+"ALTER TABLE products ADD twice int GENERATED ALWAYS AS (2 * price) STORED;"+publishAll)
		needs := needing("products id Price twice").needs
		needs.Harmless = []string{"audit"}
		findings, text := check(t, server, needs)
		rig.WantEqual(t, "is fatal", isFatal(findings), false)
		rig.WantText(t, text, "{row.Price}", "no such column", "a generated column", "harmless names audit")
		rig.WantEqual(t, "names the key", strings.Contains(text, "{row.id}"), false)
	})
}

func TestCheckNamesWhatTheServerLacks(t *testing.T) {
	t.Parallel()
	db := rig.StartPostgres(t,
		"wal_level=replica", "max_replication_slots=0", "synchronous_standby_names=*", "synchronous_commit=local")
	db.SQL(t, publishAll+"ALTER ROLE cache NOREPLICATION; REVOKE ALL ON FUNCTION pg_current_wal_flush_lsn FROM PUBLIC")
	findings, text := check(t, db, catalog.Needs{All: true})
	rig.WantEqual(t, "is fatal", isFatal(findings), true)
	rig.WantText(t, text,
		"ALTER SYSTEM SET wal_level = logical;",
		"ALTER SYSTEM SET max_replication_slots = 2;",
		`ALTER ROLE "cache" REPLICATION;`,
		`GRANT EXECUTE ON FUNCTION pg_current_wal_flush_lsn() TO "cache";`,
		"take the cache for a synchronous standby")
}
