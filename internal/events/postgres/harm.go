package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

var errHoldsLog = errors.New("the slot held back more than twice max_wal_size of the log, so it was dropped: " +
	"look for a write transaction that is left open")

// checkHarm returns an error if the server is better off without the slot: if the slot keeps too much of the log on
// disk, or if the server would count the reader's confirmations as those of a synchronous standby.
func (c *control) checkHarm(ctx context.Context, slotName string) error {
	const query = `SELECT current_setting('synchronous_standby_names'), current_setting('application_name'), EXISTS (
		SELECT FROM pg_replication_slots
		WHERE slot_name = $1
			AND pg_current_wal_flush_lsn() - restart_lsn > 2 * pg_size_bytes(current_setting('max_wal_size')))`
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
