package catalog

import (
	"context"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// connectStrictly fails the test if the event trigger warns, which is how it reports its own errors.
func connectStrictly(t *testing.T, url string) *pgx.Conn {
	config, err := pgx.ParseConfig(url)
	rig.Must(t, err)
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if strings.HasPrefix(notice.Message, "redis_cache") {
			t.Error(notice.Message)
		}
	}
	conn, err := pgx.ConnectConfig(t.Context(), config)
	rig.Must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// deleteFromEach fails if a table is published without a replica identity that can be sent.
const deleteFromEach = `DO $$ DECLARE name regclass; BEGIN
	FOR name IN SELECT oid FROM pg_catalog.pg_class WHERE relkind = 'r' AND relpersistence = 'p' AND oid >= 16384 LOOP
		EXECUTE format('DELETE FROM ONLY %s', name);
	END LOOP; END $$`

// Each line is one transaction, of a role with no right but to create schemas.
const migration = `
	CREATE SCHEMA app CREATE TABLE inside (n int); SET search_path = app
	CREATE TABLE "Odd ""name"" %s" (n int); DELETE FROM "Odd ""name"" %s"
	CREATE TABLE copied AS SELECT 1 AS n
	SELECT 1 AS n INTO selected
	DO $$ BEGIN EXECUTE 'CREATE TABLE dynamic (n int)'; END $$
	CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE)
	CREATE UNLOGGED TABLE scratch (n int); ALTER TABLE scratch SET LOGGED
	CREATE TABLE a (id int PRIMARY KEY); ALTER TABLE a DROP CONSTRAINT a_pkey
	CREATE TABLE b (id int PRIMARY KEY, n int); ALTER TABLE b DROP id
	CREATE TABLE c (id int PRIMARY KEY); ALTER TABLE c REPLICA IDENTITY NOTHING
	CREATE TABLE d (n int NOT NULL); CREATE UNIQUE INDEX d_n ON d (n); ALTER TABLE d REPLICA IDENTITY USING INDEX d_n
	DROP INDEX d_n
	CREATE UNIQUE INDEX d_n ON d (n); ALTER TABLE d REPLICA IDENTITY USING INDEX d_n
	DROP INDEX CONCURRENTLY d_n
	CREATE INDEX CONCURRENTLY ON d (n)
	CREATE DOMAIN code AS int; CREATE TABLE e (id code PRIMARY KEY, n int); DROP DOMAIN code CASCADE
	CREATE TABLE sales (year int PRIMARY KEY) PARTITION BY LIST (year); CREATE TABLE rest PARTITION OF sales DEFAULT
	ALTER TABLE sales DROP CONSTRAINT sales_pkey
	CREATE TABLE first PARTITION OF sales FOR VALUES IN (1)
	CREATE TABLE keyed (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (keyed)
	CREATE TABLE doubled (n int, twice int GENERATED ALWAYS AS (2 * n) STORED)
	BEGIN ISOLATION LEVEL SERIALIZABLE; SAVEPOINT s; CREATE TABLE f (n int); ROLLBACK TO s; CREATE TABLE g (); COMMIT
	SET search_path = ''; SET standard_conforming_strings = off; CREATE TABLE app.h (n int)`

func TestTheEventTrigger(t *testing.T) {
	t.Parallel()
	server := rig.StartPostgres(t)
	server.SQL(t, "CREATE ROLE app")
	newDatabase := func(t *testing.T, name string) *rig.Postgres {
		db := server.NewDatabase(t, name)
		db.SQL(t, strings.Join(read(t, connect(t, db.URL()), nil).create(Needs{All: true}), ""))
		install(t, db)
		return db
	}
	identityOf := func(db *rig.Postgres, table string) string {
		return db.SQL(t, "SELECT relreplident FROM pg_class WHERE oid = '"+table+"'::regclass")
	}

	t.Run("each later table can be changed", func(t *testing.T) {
		db := newDatabase(t, "migrated")
		db.SQL(t, `GRANT CREATE ON DATABASE migrated TO app;
			REVOKE ALL ON FUNCTION pg_logical_emit_message(boolean, text, text`+flushParameter(t, db)+`) FROM PUBLIC`)
		session := connectStrictly(t, db.SuperuserURL())
		execute(t, session, "SET session_replication_role = replica; SET SESSION AUTHORIZATION app")
		for _, statement := range lines(migration) {
			execute(t, session, statement)
			if _, err := db.TrySQL(deleteFromEach); err != nil {
				t.Fatalf("after %s: %v", statement, err)
			}
		}
		rig.WantEqual(t, "the identity of a table with a key", identityOf(db, "app.keyed"), identityDefault)
	})

	t.Run("its own failure fails no migration", func(t *testing.T) {
		db := newDatabase(t, "guarded")
		db.SQL(t, `CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END';
			CREATE EVENT TRIGGER refuse ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION refuse()`)
		db.SQL(t, "CREATE TABLE keyless (n int)")
		rig.WantEqual(t, "the identity", identityOf(db, "keyless"), identityDefault)

		db.SQL(t, `DROP EVENT TRIGGER refuse; ALTER FUNCTION redis_cache.after_ddl OWNER TO app;
			REVOKE ALL ON FUNCTION pg_logical_emit_message(boolean, text, text`+flushParameter(t, db)+`) FROM PUBLIC`)
		db.SQL(t, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
	})

	t.Run("a key that returns ends an identity which another publication refuses", func(t *testing.T) {
		if !isAtLeast(t, server, "15") {
			t.Skip("column lists came with version 15")
		}
		db := newDatabase(t, "listed")
		db.SQL(t, `CREATE TABLE users (id int PRIMARY KEY, secret text); CREATE PUBLICATION other FOR TABLE users (id);
			ALTER TABLE users DROP CONSTRAINT users_pkey; ALTER TABLE users ADD PRIMARY KEY (id)`)
		db.SQL(t, deleteFromEach)
	})

	t.Run("a later publication ends an identity which it refuses", func(t *testing.T) {
		if !isAtLeast(t, server, "15") {
			t.Skip("column lists came with version 15")
		}
		db := newDatabase(t, "restored")
		db.SQL(t, `CREATE TABLE users (id int, secret text); CREATE TABLE staff (LIKE users);
			ALTER TABLE users ADD PRIMARY KEY (id); ALTER TABLE staff ADD PRIMARY KEY (id)`)
		db.SQL(t, "CREATE PUBLICATION other FOR TABLE users (id);"+deleteFromEach)
		db.SQL(t, "ALTER PUBLICATION other ADD TABLE staff (id);"+deleteFromEach)
	})

	t.Run("a role that has made the function first does not keep it", func(t *testing.T) {
		db := server.NewDatabase(t, "taken", "OWNER app")
		db.SQL(t, `SET ROLE app; CREATE SCHEMA redis_cache;
			CREATE FUNCTION redis_cache.after_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END'`)
		install(t, db)
		const owned = `SELECT count(*) FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace
			WHERE nspname = 'redis_cache' AND 'app'::regrole IN (proowner, nspowner)`
		rig.WantEqual(t, "functions that the role can replace", db.SQL(t, owned), "0")
	})

	t.Run("virtual columns", func(t *testing.T) {
		if !isAtLeast(t, server, "18") {
			t.Skip("virtual columns came with version 18")
		}
		db := newDatabase(t, "virtual")
		omitted := func() []string { return read(t, connect(t, db.URL()), nil).Publication.Omits }
		db.SQL(t, `CREATE TABLE keyed (id int PRIMARY KEY); ALTER TABLE keyed REPLICA IDENTITY FULL;
			ALTER TABLE keyed ADD twice int GENERATED ALWAYS AS (2 * id) VIRTUAL`)
		db.SQL(t, deleteFromEach)
		rig.WantSame(t, "omitted for a table with a key", omitted(), nil)

		db.SQL(t, "CREATE TABLE keyless (n int); ALTER TABLE keyless ADD twice int GENERATED ALWAYS AS (2 * n) VIRTUAL")
		db.SQL(t, deleteFromEach)
		rig.WantSame(t, "omitted for a table without one", omitted(), []string{"update", "delete"})

		const other = `it's \ $$`
		db.SQL(t, "DROP TABLE keyless; CREATE PUBLICATION "+quote(other)+" FOR ALL TABLES;"+
			strings.Join(installTrigger(other), ""))
		db.SQL(t, "CREATE TABLE later (n int, twice int GENERATED ALWAYS AS (2 * n) VIRTUAL);"+deleteFromEach)
	})

	t.Run("it is found, replaced and removed", func(t *testing.T) {
		db := newDatabase(t, "removed")
		reader := connect(t, db.URL())
		isMissed := func() bool {
			found, err := CheckTrigger(t.Context(), reader, publication)
			rig.Must(t, err)
			return len(found) > 0
		}
		for _, removal := range []string{
			RemoveTrigger,
			"DROP SCHEMA redis_cache CASCADE",
			"ALTER EVENT TRIGGER redis_cache_drop DISABLE",
			"CREATE OR REPLACE FUNCTION redis_cache.after_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END'",
		} {
			rig.WantEqual(t, "is missed before "+removal, isMissed(), false)
			db.SQL(t, removal)
			rig.WantEqual(t, "is missed after "+removal, isMissed(), true)
			install(t, db)
		}
	})
}

// flushParameter is the last one of pg_logical_emit_message, which came with version 17.
func flushParameter(t *testing.T, db *rig.Postgres) string {
	if isAtLeast(t, db, "17") {
		return ", boolean"
	}
	return ""
}
