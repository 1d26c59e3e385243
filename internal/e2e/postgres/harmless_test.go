package postgres

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	logins = `
	CREATE TABLE people (id int PRIMARY KEY, active bool, last_login timestamptz, notes text);
	ALTER TABLE people REPLICA IDENTITY FULL, ALTER notes SET STORAGE EXTERNAL;
	INSERT INTO people VALUES (1, true, NULL, repeat('x', 20000));
	CREATE TABLE sessions (id serial PRIMARY KEY);
	CREATE TABLE keys (id int PRIMARY KEY, used int);
	INSERT INTO keys VALUES (1, 0);
	CREATE PUBLICATION redis_cache FOR ALL TABLES`
	login  = "INSERT INTO sessions DEFAULT VALUES; UPDATE people SET last_login = now();"
	logout = "DELETE FROM sessions;"
)

func TestTheSuggestedLinesSpareALoginAndNoLogout(t *testing.T) {
	t.Parallel()
	db := rig.StartPostgres(t)
	db.SQL(t, logins)
	site := rig.Site{Options: db.Option() + " {\nmax_lag 30s\n}", Directive: "ttl 1h\npurge_on table *\nroute /news\n"}.
		Using(t, rig.StartRedis(t))
	runStatementsOn(site, db)
	node := rig.StartNode(t, site)
	purges := func(statement string) bool {
		run := func() { node.Send(t, http.MethodPost, "/sql", statement).WantStatus(t, http.StatusOK) }
		return purgedBy(t, node, []string{news}, run) != nil
	}

	for range 6 {
		purges(login)
		purges(logout + "UPDATE people SET active = NOT active")
	}
	var lines []string
	for _, line := range node.Admin.Get(t, "/redis-cache/status").JSON("routes.0.suggestions.#.line").Array() {
		lines = append(lines, line.Str)
	}
	rig.WantSame(t, "suggested", lines,
		[]string{"harmless insert public.sessions", "harmless column public.people.last_login"})

	site.Directive += strings.Join(lines, "\n") + "\nharmless column keys.used"
	node.Reload(t, site)
	rig.Eventually(t, "a login that purges nothing", func() bool { return !purges(login) })
	for statement, want := range map[string]bool{
		login:                                 false,
		"UPDATE people SET active = active":   false,
		"UPDATE people SET last_login = NULL": false,
		"UPDATE sessions SET id = -id; INSERT INTO keys VALUES (2)": true,
		login + logout:      true,
		"TRUNCATE sessions": true,
		login + "UPDATE people SET active = NOT active":              true,
		"UPDATE people SET notes = notes || 'y', last_login = now()": true,
		"UPDATE keys SET used = used + 1":                            true, // the log lacks the old row
	} {
		rig.WantEqual(t, statement, purges(statement), want)
	}
}
