package catalog

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pglogrepl"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const shop = `
	CREATE TABLE products (id serial PRIMARY KEY, name text, price int); INSERT INTO products VALUES (1, 'tea', 10);
	CREATE TABLE loaded (LIKE products INCLUDING ALL);
	CREATE TABLE sales (year int PRIMARY KEY) PARTITION BY LIST (year);
	CREATE TABLE sales_1 PARTITION OF sales FOR VALUES IN (1);
	CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int PRIMARY KEY);
	CREATE MATERIALIZED VIEW totals AS SELECT 1 AS id, sum(price) FROM products; CREATE UNIQUE INDEX ON totals (id);
	CREATE PUBLICATION redis_cache FOR ALL TABLES;`

// Each line is one transaction. They run in order.
const (
	upkeep = `
		INSERT INTO products VALUES (2, 'jam', 20)
		VACUUM
		ANALYZE
		VACUUM (FREEZE, ANALYZE) products, totals, pg_class, pg_attribute
		VACUUM FULL products, sales, pg_class, pg_attribute, pg_proc
		CLUSTER products USING products_pkey
		REINDEX TABLE products
		REINDEX TABLE CONCURRENTLY products
		TRUNCATE products, sales RESTART IDENTITY
		SELECT nextval('products_id_seq')
		CREATE TABLE IF NOT EXISTS products ()
		DROP TABLE IF EXISTS absent
		BEGIN; DROP TABLE loaded; ROLLBACK
		CREATE TEMPORARY TABLE scratch (id serial PRIMARY KEY, note text DEFAULT '' CHECK (note <> 'x'))
		CREATE INDEX ON scratch (note); ALTER TABLE scratch ADD more int; COMMENT ON TABLE scratch IS 'mine'
		CREATE TEMPORARY VIEW peek AS SELECT * FROM scratch
		CREATE TEMPORARY TABLE copied AS SELECT * FROM products
		CREATE TEMPORARY TABLE brief (id int) ON COMMIT DROP
		CREATE FUNCTION pg_temp.keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN new; END'
		CREATE TRIGGER keep BEFORE INSERT ON scratch FOR EACH ROW EXECUTE FUNCTION pg_temp.keep()
		CREATE TYPE pg_temp.answer AS ENUM ('yes')
		DROP TRIGGER keep ON scratch
		DROP TABLE scratch CASCADE
		DISCARD TEMP`

	refreshes = `
		REFRESH MATERIALIZED VIEW totals
		REFRESH MATERIALIZED VIEW CONCURRENTLY totals
		REFRESH MATERIALIZED VIEW totals WITH NO DATA`

	ddl = `
		CREATE TABLE later (id int)
		ALTER TABLE later ADD note text DEFAULT 'new'
		ALTER TABLE later RENAME note TO remark
		ALTER TABLE later ALTER id TYPE bigint
		ALTER TABLE later ALTER id TYPE bigint USING 2 * id
		ALTER TABLE later ALTER remark SET DEFAULT 'newer'
		ALTER TABLE later ADD CHECK (id > 0)
		ALTER TABLE later DROP remark
		CREATE UNIQUE INDEX only_one ON later (id)
		DROP INDEX only_one
		ALTER TABLE products SET UNLOGGED; UPDATE products SET price = 0; ALTER TABLE products SET LOGGED
		ALTER TABLE later SET UNLOGGED
		ALTER TABLE later RENAME TO renamed
		COMMENT ON TABLE renamed IS 'shown by some APIs'
		DROP TABLE renamed
		ALTER TABLE products RENAME TO old; ALTER TABLE loaded RENAME TO products; ALTER TABLE old RENAME TO loaded
		TRUNCATE products; GRANT SELECT ON products TO cache
		REVOKE SELECT ON products FROM cache
		GRANT SELECT (name) ON products TO cache
		GRANT SELECT ON totals TO cache
		GRANT SELECT ON SEQUENCE products_id_seq TO cache
		ALTER SEQUENCE products_id_seq INCREMENT 2
		ALTER TABLE child OWNER TO cache
		ALTER TABLE child INHERIT parent
		ALTER TABLE child NO INHERIT parent
		CREATE TABLE sales_2 PARTITION OF sales FOR VALUES IN (2)
		ALTER TABLE sales DETACH PARTITION sales_2
		ALTER TABLE sales ATTACH PARTITION sales_2 FOR VALUES IN (2)
		ALTER TABLE sales DETACH PARTITION sales_2 CONCURRENTLY
		DROP TABLE sales_1
		CREATE VIEW cheap AS SELECT * FROM products WHERE price < 15
		CREATE OR REPLACE VIEW cheap AS SELECT * FROM products WHERE price < 25
		ALTER VIEW cheap SET (security_barrier)
		DROP VIEW cheap
		ALTER MATERIALIZED VIEW totals RENAME TO sums
		CREATE FUNCTION tax() RETURNS int LANGUAGE sql AS 'SELECT 1'
		CREATE OR REPLACE FUNCTION tax() RETURNS int LANGUAGE sql AS 'SELECT 2'
		ALTER FUNCTION tax SECURITY DEFINER
		REVOKE EXECUTE ON FUNCTION tax FROM PUBLIC
		DROP FUNCTION tax
		CREATE AGGREGATE total (int) (sfunc = int4pl, stype = int)
		CREATE OPERATOR === (function = int4eq, leftarg = int, rightarg = int)
		CREATE POLICY mine ON products USING (price > 0)
		ALTER TABLE products ENABLE ROW LEVEL SECURITY
		ALTER TABLE products FORCE ROW LEVEL SECURITY
		ALTER POLICY mine ON products USING (price > 1)
		DROP POLICY mine ON products
		CREATE TRIGGER same BEFORE UPDATE ON products FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()
		ALTER TABLE products DISABLE TRIGGER same
		DROP TRIGGER same ON products
		CREATE RULE quiet AS ON DELETE TO products DO INSTEAD NOTHING
		CREATE TYPE mood AS ENUM ('sad')
		ALTER TYPE mood ADD VALUE 'glad'
		ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'
		ALTER TYPE mood RENAME TO temper
		CREATE CAST (temper AS int) WITH INOUT
		CREATE TYPE pair AS (a int)
		ALTER TYPE pair RENAME ATTRIBUTE a TO b
		CREATE DOMAIN amount AS int
		ALTER DOMAIN amount ADD CHECK (VALUE > 0)
		CREATE COLLATION plain (locale = 'C')
		CREATE TEXT SEARCH CONFIGURATION words (copy = english)
		ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH simple
		ALTER TEXT SEARCH DICTIONARY english_stem (stopwords = german)
		CREATE EXTENSION citext
		DROP EXTENSION citext
		CREATE FOREIGN DATA WRAPPER far; CREATE SERVER far FOREIGN DATA WRAPPER far
		CREATE FOREIGN TABLE remote (id int) SERVER far
		ALTER FOREIGN TABLE remote OPTIONS (name 'other')
		ALTER SERVER far OPTIONS (port '1')
		CREATE SCHEMA archive
		GRANT USAGE ON SCHEMA archive TO cache
		ALTER TABLE parent SET SCHEMA archive
		ALTER SCHEMA archive RENAME TO attic
		DROP SCHEMA attic CASCADE
		DROP OWNED BY cache`

	// No event trigger fires for these.
	sharedDDL = `
		CREATE ROLE staff
		GRANT staff TO cache
		REVOKE staff FROM cache
		ALTER ROLE staff BYPASSRLS
		ALTER ROLE staff RENAME TO crew
		ALTER ROLE crew SET search_path = attic
		ALTER ROLE crew IN DATABASE postgres SET app.tenant = 1
		ALTER DATABASE postgres SET TimeZone = 'Asia/Tokyo'
		ALTER DATABASE postgres RESET ALL
		REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC
		DROP ROLE crew`
)

// difference spells what the feed would purge for, between two readings.
func difference(earlier, later *Catalog) string {
	if later.HasDDLSince(earlier) {
		return "ddl"
	}
	var names []string
	for _, table := range later.TruncatedSince(earlier) {
		names = append(names, table.String())
	}
	return strings.Join(names, " ")
}

// announcements takes the event trigger's messages from a slot, and spells them as difference does.
func announcements(t *testing.T, db *rig.Postgres) string {
	const query = `SELECT encode(data, 'hex') FROM pg_logical_slot_get_binary_changes('test', NULL, NULL,
		'proto_version', '1', 'messages', 'true', 'publication_names', 'redis_cache')
		WHERE get_byte(data, 0) = ascii('M')`
	var spelled []string
	for encoded := range strings.FieldsSeq(db.SQL(t, query)) {
		data, err := hex.DecodeString(encoded)
		rig.Must(t, err)
		parsed, err := pglogrepl.Parse(data)
		rig.Must(t, err)
		message := parsed.(*pglogrepl.LogicalDecodingMessage)
		switch announced, isOurs := ParseAnnouncement(message.Prefix, message.Content); {
		case announced.Refreshed != nil:
			spelled = append(spelled, announced.Refreshed.String())
		case isOurs:
			spelled = append(spelled, "ddl")
		}
	}
	return strings.Join(slices.Compact(spelled), " ")
}

func TestEachKindOfStatement(t *testing.T) {
	t.Parallel()
	for _, hasTrigger := range []bool{false, true} {
		t.Run(fmt.Sprint("trigger ", hasTrigger), func(t *testing.T) {
			t.Parallel()
			db := rig.StartPostgres(t)
			db.SQL(t, shop)
			if hasTrigger {
				install(t, db)
			}
			db.SQL(t, "SELECT pg_create_logical_replication_slot('test', 'pgoutput')")
			reader, session := connect(t, db.URL()), connectStrictly(t, db.SuperuserURL())
			latest := read(t, reader, nil)
			for _, kind := range []struct{ statements, inCatalog, inLog string }{
				{upkeep, "", ""},
				{refreshes, "public.totals", "public.totals"},
				{ddl, "ddl", "ddl"},
				{sharedDDL, "ddl", ""},
				{"ANALYZE", "", ""}, // now that parents have lost their children
			} {
				for _, statement := range lines(kind.statements) {
					execute(t, session, statement)
					earlier := latest
					latest = read(t, reader, earlier)
					rig.WantEqual(t, statement, difference(earlier, latest), kind.inCatalog)
					isNew := latest.Schema() != earlier.Schema()
					rig.WantEqual(t, statement+": a new Schema", isNew, kind.inCatalog == "ddl")
					if hasTrigger {
						rig.WantEqual(t, statement+": in the log", announcements(t, db), kind.inLog)
					}
				}
			}
		})
	}
}

func TestReadings(t *testing.T) {
	t.Parallel()
	db := rig.StartPostgres(t)
	db.SQL(t, shop)
	reader := connect(t, db.URL())
	after := func(t *testing.T, statements ...string) (earlier, later *Catalog) {
		earlier = read(t, reader, nil)
		for _, statement := range statements {
			db.SQL(t, statement)
		}
		return earlier, read(t, reader, earlier)
	}

	t.Run("rows do not make it list the tables", func(t *testing.T) {
		earlier, later := after(t, "DELETE FROM products")
		rig.WantEqual(t, "the same reading", later == earlier, true)
	})
	t.Run("a change that was undone", func(t *testing.T) {
		earlier, later := after(t, "ALTER TABLE products RENAME TO gone", "ALTER TABLE gone RENAME TO products")
		rig.WantEqual(t, "the difference", difference(earlier, later), "ddl")
	})
	t.Run("a partition that is published as its root", func(t *testing.T) {
		db.SQL(t, "ALTER PUBLICATION redis_cache SET (publish_via_partition_root)")
		earlier, later := after(t, "TRUNCATE sales_1, products")
		rig.WantEqual(t, "the difference", difference(earlier, later), "public.sales_1")
	})
	t.Run("a locked table", func(t *testing.T) {
		earlier, _ := after(t, "CREATE VIEW everything AS TABLE loaded")
		execute(t, connect(t, db.SuperuserURL()), "BEGIN; LOCK products, sales; REFRESH MATERIALIZED VIEW totals")
		execute(t, reader, "SET lock_timeout = '1s'")
		rig.WantEqual(t, "the difference", difference(earlier, read(t, reader, earlier)), "ddl")
	})
}
