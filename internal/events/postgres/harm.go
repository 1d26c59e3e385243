package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

var errHoldsLog = errors.New("the slot held back more than twice max_wal_size of the log, so it was dropped: " +
	"look for a write transaction that is left open")

// harmWatch calls checkHarm before each confirmation, but spares an idle database that query.
type harmWatch struct {
	control  *control
	slotName string
	position pglogrepl.LSN // of the latest confirmation
	seen     activity
}

// check returns an error if a position must not be confirmed.
func (w *harmWatch) check(ctx context.Context, position pglogrepl.LSN) error {
	if position == w.position && w.staysIdle(ctx) {
		return nil
	}
	w.position = position
	return w.control.checkHarm(ctx, w.slotName)
}

// staysIdle waits for the prover's next sample, and reports whether it shows nothing new. An earlier sample would not
// do: once the reader counts as a synchronous standby, even an old position releases the commits that wait.
func (w *harmWatch) staysIdle(ctx context.Context) bool {
	before := w.seen
	select {
	case w.seen = <-w.control.sampled:
		return w.seen == before
	case <-time.After(2 * longestAskGap):
	case <-ctx.Done():
	}
	return false
}

// checkHarm returns an error if the server is better off without the slot: if the slot keeps too much of the log on
// disk, or if the server would count the reader's confirmations as those of a synchronous standby.
func (c *control) checkHarm(ctx context.Context, slotName string) error {
	const query = `SELECT current_setting('synchronous_standby_names'), current_setting('application_name'), EXISTS (
		SELECT FROM pg_replication_slots
		WHERE slot_name = $1
			AND (pg_current_wal_flush_lsn() - restart_lsn)::bigint
				> 2 * pg_size_bytes(current_setting('max_wal_size')))`
	var server catalog.Server
	var holdsTooMuch bool
	err := c.scan(ctx, query, []any{slotName}, &server.StandbyNames, &server.Application, &holdsTooMuch)
	if err != nil {
		return fmt.Errorf("asking about the slot: %w", err)
	}
	if holdsTooMuch {
		return errHoldsLog
	}
	return server.CheckStandbyNames()
}
