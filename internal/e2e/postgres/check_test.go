package postgres

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestTheScriptOfCheckMakesTheFeedWork(t *testing.T) {
	t.Parallel()
	db := rig.StartPostgres(t)
	const keyless = "\"no\nkey\"" // its line break must not end a comment of the script
	db.SQL(t, schema+"CREATE TABLE "+keyless+" (n int); INSERT INTO "+keyless+" VALUES (1)")
	db.SQL(t, "ALTER ROLE cache NOREPLICATION")
	site := rig.Site{Options: "postgres {env.DATABASE_URL}", Directive: shopRules}.Using(t, nil)
	node := rig.StartNode(t, site, "DATABASE_URL="+db.URL())
	node.Get(t, first).Want(t, "detail=feed-down")

	down := node.CLI(t, "redis-cache", "status", "--config", node.ConfigPath)
	rig.WantEqual(t, "the exit code of status", down.Code, 1)
	rig.WantText(t, down.Stderr, "the Postgres feed is down")

	found := node.CLI(t, "redis-cache", "postgres", "check")
	rig.WantEqual(t, "the exit code", found.Code, 1)
	rig.WantText(t, found.Stdout,
		"-- error: the role cache lacks REPLICATION", "CREATE PUBLICATION", "{row.product_id}",
		"CREATE EVENT TRIGGER", "-- DROP EVENT TRIGGER")

	psql := exec.Command(rig.PostgresProgram(t, "psql"), "-X", "-v", "ON_ERROR_STOP=1", db.SuperuserURL())
	psql.Stdin = strings.NewReader(found.Stdout)
	if output, err := psql.CombinedOutput(); err != nil {
		t.Fatalf("psql: %v\n%s", err, output)
	}
	db.SQL(t, "UPDATE "+keyless+" SET n = 2")

	mended := node.CLI(t, "redis-cache", "postgres", "check", "--json")
	rig.WantEqual(t, "the exit code", mended.Code, 0)
	rig.WantEqual(t, "findings", gjson.Get(mended.Stdout, "findings").Raw, "[]")
	node.Warm(t, first)

	db.SQL(t, "CREATE UNLOGGED TABLE stock (id int PRIMARY KEY)")
	node.GetUntil(t, "detail=feed-down", news)
	for _, said := range []string{
		node.CLI(t, "redis-cache", "status", "--config", node.ConfigPath).Stdout,
		node.CLI(t, "redis-cache", "postgres", "check").Stdout,
	} {
		rig.WantText(t, said, `ALTER TABLE "public"."stock" SET LOGGED;`, "harmless table public.stock")
	}
	site.Directive += "\nharmless table public.stock"
	node.Reload(t, site)
	node.Warm(t, news)

	db.Crash()
	away := node.CLI(t, "redis-cache", "postgres", "check")
	rig.WantEqual(t, "the exit code without a server", away.Code, 1)
	rig.WantEqual(t, "the password shows", strings.Contains(away.Stdout+away.Stderr, rig.PostgresPassword), false)
}
