package postgres

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// The tools' own tables are harmless, so that their rows do not purge in place of the DDL.
const migrationRules = `
	ttl 1h
	verify off
	purge_on table *
	harmless table django_migrations django_content_type auth_permission knex_migrations knex_migrations_lock`

// migrated is a node that follows a database, in which the role app runs real tools.
type migrated struct {
	db         *rig.Postgres
	site       rig.Site
	node       *rig.Node
	hasTrigger bool
}

func TestRealMigrations(t *testing.T) {
	rig.NeedApps(t)
	server := rig.StartPostgres(t)
	server.SQL(t, "CREATE ROLE app LOGIN PASSWORD 'app'")
	for name, test := range map[string]func(*migrated, *testing.T){
		"django":  (*migrated).django,
		"knex":    (*migrated).knex,
		"restore": (*migrated).restore,
		"refresh": (*migrated).refresh,
	} {
		for _, hasTrigger := range []bool{false, true} {
			name := fmt.Sprint(name, "_trigger_", hasTrigger)
			t.Run(name, func(t *testing.T) { test(startMigrated(t, server.NewDatabase(t, name), hasTrigger), t) })
		}
	}
}

func startMigrated(t *testing.T, db *rig.Postgres, hasTrigger bool) *migrated {
	m := &migrated{db: db, hasTrigger: hasTrigger}
	db.SQL(t, "ALTER DATABASE "+db.Database+" OWNER TO app")
	m.site = rig.Site{Options: db.Option() + " {\nmax_lag 30s\n}", Directive: migrationRules}.Using(t, nil)
	m.node = rig.StartNode(t, m.site)
	if hasTrigger {
		db.SQL(t, m.node.CLI(t, "redis-cache", "postgres", "check").Stdout)
	} else {
		db.SQL(t, "CREATE PUBLICATION redis_cache FOR ALL TABLES")
	}
	return m
}

// run runs a tool in a folder, as the role app unless its arguments name another.
func (m *migrated) run(t *testing.T, dir string, command ...string) {
	t.Helper()
	tool := exec.Command(command[0], command[1:]...)
	tool.Dir = dir
	tool.Env = append(os.Environ(), "PGHOST=127.0.0.1", "PGPORT="+m.db.Port(), "PGDATABASE="+m.db.Database,
		"PGUSER=app", "PGPASSWORD=app")
	if output, err := tool.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", tool, err, output)
	}
	rig.WantEqual(t, "the trigger has warned", strings.Contains(m.db.Log(), "WARNING:  redis_cache"), false)
}

// wantPurgedBy runs a tool. With the event trigger, the barrier of a write after it must cover its purge.
func (m *migrated) wantPurgedBy(t *testing.T, dir string, command ...string) {
	t.Helper()
	m.node.Warm(t, news)
	version := m.site.Backend.Version.Add(1)
	m.run(t, dir, command...)
	if !m.hasTrigger {
		m.node.AwaitVersion(t, version, news)
		return
	}
	m.node.Send(t, http.MethodPost, "/barrier", nil)
	m.node.Get(t, news).WantVersion(t, version)
}

func setUp(t *testing.T, script string) string {
	return strings.TrimSpace(rig.Run(t, rig.Root(), filepath.Join(rig.Root(), "scripts", script)))
}

func (m *migrated) django(t *testing.T) {
	python := setUp(t, "setup-wagtail")
	for _, target := range [][]string{{"auth", "0001"}, {"auth", "0002"}, nil, {"sessions", "zero"}} {
		m.wantPurgedBy(t, "testdata", append([]string{python, "django_migrate.py"}, target...)...)
	}
	const fullIdentities = "SELECT count(*) FROM pg_class WHERE relreplident = 'f'"
	rig.WantEqual(t, "tables that log whole rows", m.db.SQL(t, fullIdentities), "0")
}

func (m *migrated) knex(t *testing.T) {
	setUp(t, "setup-knex")
	commands := []string{"migrate:up", "migrate:up"}
	if m.hasTrigger {
		commands = append(commands, "migrate:up") // it deletes from a table without a key
	}
	for _, command := range append(commands, "migrate:rollback --all") {
		m.wantPurgedBy(t, "testdata/knex", strings.Fields("node node_modules/knex/bin/cli.js "+command)...)
	}
}

// The dumped tables have no rows, so that only DDL purges.
func (m *migrated) restore(t *testing.T) {
	dir := t.TempDir()
	dump, restore := rig.PostgresProgram(t, "pg_dump"), rig.PostgresProgram(t, "pg_restore")
	source := m.db.NewDatabase(t, m.db.Database+"_source")
	source.SQL(t, `CREATE TABLE articles (id serial PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (2 * n) STORED);
		CREATE TABLE sales (year int PRIMARY KEY, article int REFERENCES articles) PARTITION BY LIST (year);
		CREATE TABLE rest PARTITION OF sales DEFAULT;
		CREATE MATERIALIZED VIEW totals AS SELECT count(*) FROM sales`)
	m.run(t, dir, dump, "--username=postgres", "--format=custom", "--file=source", source.Database)
	into := "--dbname=" + m.db.Database
	m.wantPurgedBy(t, dir, restore, into, "--exit-on-error", "--no-owner", "--jobs=2", "source")
	m.wantPurgedBy(t, dir, restore, into, "--single-transaction", "--no-owner", "--clean", "--schema=public",
		"--table=totals", "source")
	m.db.SQL(t, "UPDATE articles SET n = 1; DELETE FROM sales")

	// A dump of the database itself holds the publication and the trigger.
	m.db.SQL(t, "DROP TABLE sales CASCADE") // pg_restore --clean fails on a partition's key
	m.run(t, dir, dump, "--format=custom", "--file=own")
	m.node.Warm(t, news)
	version := m.site.Backend.Version.Add(1)
	m.run(t, dir, restore, into, "--username=postgres", "--exit-on-error", "--clean", "own")
	m.node.AwaitVersion(t, version, news)
	m.wantPurgedBy(t, dir, rig.PostgresProgram(t, "psql"), "-Xc", "ALTER TABLE articles ADD title text")
}

func (m *migrated) refresh(t *testing.T) {
	for _, statement := range []string{
		"CREATE MATERIALIZED VIEW draws AS SELECT 1 AS id, random(); CREATE UNIQUE INDEX ON draws (id)",
		"REFRESH MATERIALIZED VIEW draws",
		"REFRESH MATERIALIZED VIEW CONCURRENTLY draws",
	} {
		m.wantPurgedBy(t, ".", rig.PostgresProgram(t, "psql"), "-Xc", statement)
	}
}
