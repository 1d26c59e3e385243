package catalog

import (
	"context"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const publication = "redis_cache"

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	rig.Must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func execute(t *testing.T, conn *pgx.Conn, statements string) {
	t.Helper()
	if err := conn.PgConn().Exec(t.Context(), statements).Close(); err != nil {
		t.Fatalf("%s: %v", statements, err)
	}
}

func read(t *testing.T, conn *pgx.Conn, earlier *Catalog) *Catalog {
	t.Helper()
	c, err := Read(t.Context(), conn, publication, earlier)
	rig.Must(t, err)
	return c
}

func isAtLeast(t *testing.T, db *rig.Postgres, major string) bool {
	return db.SQL(t, "SELECT current_setting('server_version_num')::int / 10000 >= "+major) == "t"
}

func install(t *testing.T, db *rig.Postgres) {
	db.SQL(t, strings.Join(installTrigger(publication), "\n"))
}

func lines(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }
