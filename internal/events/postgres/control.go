package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
)

const (
	firstVisibilityPoll = 500 * time.Microsecond
	lastVisibilityPoll  = 20 * time.Millisecond
)

var errOtherServer = errors.New("the URL leads to more than one server: give the address of the primary alone")

// control is the connection on which the reader asks where the database stands.
type control struct{ conn *pgx.Conn }

// sample is the database at one moment.
type sample struct {
	visible snapshot
	// written is past each commit that is visible. The stream carries the log only as far as flushed.
	written pglogrepl.LSN
	flushed pglogrepl.LSN
}

// sample writes nothing. The server takes a statement's snapshot before it calls any function.
func (c control) sample(ctx context.Context) (s sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, longestSilence)
	defer cancel()
	const query = `SELECT pg_current_snapshot()::text,
		pg_current_wal_insert_lsn()::text, pg_current_wal_flush_lsn()::text`
	var visible string
	if err := c.conn.QueryRow(ctx, query).Scan(&visible, &s.written, &s.flushed); err != nil {
		return s, fmt.Errorf("asking for the position of the log: %w", err)
	}
	s.visible, err = parseSnapshot(visible)
	return s, err
}

// flush commits an empty message, which brings the log before it to the disk and so into the stream.
// It waits for no standby.
func (c control) flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, longestSilence)
	defer cancel()
	const statement = `SELECT set_config('synchronous_commit', 'local', true),
		pg_logical_emit_message(true, 'redis_cache', ''::text)`
	if _, err := c.conn.Exec(ctx, statement); err != nil {
		return fmt.Errorf("flushing the log: %w", err)
	}
	return nil
}

// awaitStartOf returns once each commit from before a slot's stream is visible, so that one purge covers them all.
func (c control) awaitStartOf(ctx context.Context, slot *slot) error {
	if err := c.findSlot(ctx, slot.name); err != nil {
		return err
	}
	for {
		now, err := c.sample(ctx)
		if err != nil || now.visible.includes(slot.before) {
			return err
		}
		if !background.Sleep(ctx, lastVisibilityPoll) {
			return ctx.Err()
		}
	}
}

// findSlot makes sure that samples and stream come from one server.
func (c control) findSlot(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, longestSilence)
	defer cancel()
	const query = "SELECT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1)"
	var found bool
	err := c.conn.QueryRow(ctx, query, name).Scan(&found)
	if err == nil && !found {
		return errOtherServer
	}
	return err
}
