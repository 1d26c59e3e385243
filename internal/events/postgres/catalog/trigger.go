package catalog

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

//go:embed after_ddl.sql
var triggerTemplate string

// triggerBody is the function that the event trigger runs inside other people's migrations. It turns each of its own
// errors into a warning, so that it fails none of them.
func triggerBody(publication string) string {
	escaped := strings.NewReplacer(`\`, `\\`, "'", "''", "$", `\x24`).Replace(publication) // $$ would end the body
	return strings.Replace(triggerTemplate, ":publication", "E'"+escaped+"'", 1)
}

// RemoveTrigger is the SQL that removes the event trigger.
const RemoveTrigger = "DROP EVENT TRIGGER redis_cache_ddl, redis_cache_drop; DROP FUNCTION redis_cache.after_ddl();"

// installTrigger also replaces an earlier version. It drops that one, because a replaced function keeps its owner, who
// could then have any code run in a superuser's DDL. The function has a schema of its own, since tools that reset a
// database drop the schema public. Only sql_drop learns what was dropped, so the function has two triggers.
// ENABLE ALWAYS makes them fire for loaders that set session_replication_role too.
func installTrigger(publication string) []string {
	return []string{
		"BEGIN;",
		"CREATE SCHEMA IF NOT EXISTS redis_cache;",
		"ALTER SCHEMA redis_cache OWNER TO CURRENT_USER;",
		"DROP EVENT TRIGGER IF EXISTS redis_cache_ddl, redis_cache_drop;",
		"DROP FUNCTION IF EXISTS redis_cache.after_ddl();",
		"CREATE FUNCTION redis_cache.after_ddl() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER\n" +
			"SET search_path = pg_catalog, pg_temp SET lock_timeout = '200ms' SET jit = off\n" +
			"AS $$\n" + triggerBody(publication) + "$$;",
		"CREATE EVENT TRIGGER redis_cache_ddl ON ddl_command_end EXECUTE FUNCTION redis_cache.after_ddl();",
		"CREATE EVENT TRIGGER redis_cache_drop ON sql_drop EXECUTE FUNCTION redis_cache.after_ddl();",
		"ALTER EVENT TRIGGER redis_cache_ddl ENABLE ALWAYS;",
		"ALTER EVENT TRIGGER redis_cache_drop ENABLE ALWAYS;",
		"COMMIT;",
	}
}

const noTrigger = `the event trigger is missing, disabled or out of date.
With it, a write that is only DDL is read back at once, and a later table without a key gets the replica
identity that UPDATE and DELETE need on a published table. Only a superuser can make it. To remove it:
` + RemoveTrigger

// CheckTrigger returns a finding unless this version of the event trigger is installed and enabled.
func CheckTrigger(ctx context.Context, conn *pgx.Conn, publication string) ([]Finding, error) {
	// An editor may have changed the line ends and the spacing of the script.
	const query = `SELECT count(*) = 2 FROM pg_event_trigger JOIN pg_proc ON pg_proc.oid = evtfoid
		WHERE evtname IN ('redis_cache_ddl', 'redis_cache_drop') AND evtenabled IN ('O', 'A')
			AND regexp_replace(prosrc, '[[:space:]]', '', 'g') = regexp_replace($1, '[[:space:]]', '', 'g')`
	var isInstalled bool
	if err := conn.QueryRow(ctx, query, triggerBody(publication)).Scan(&isInstalled); err != nil {
		return nil, fmt.Errorf("looking for the event trigger: %w", err)
	}
	var found findings
	if !isInstalled {
		found.warn(noTrigger, installTrigger(publication)...)
	}
	return found, nil
}

// Announcement is a message that the event trigger has put in the log.
type Announcement struct {
	// Refreshed is the materialized view that was refreshed, or nil after any other DDL.
	Refreshed *Name
}

// ParseAnnouncement reads a message of the log, and reports whether it is the event trigger's. The empty messages with
// which the reader flushes the log are not.
func ParseAnnouncement(prefix string, content []byte) (announced Announcement, isOurs bool) {
	isOurs = prefix == "redis_cache" && json.Unmarshal(content, &announced) == nil
	return announced, isOurs
}
