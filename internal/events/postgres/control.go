package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
)

var errOtherServer = errors.New("the URL leads to more than one server: give the address of the primary alone")

// control is the reader's connection for quick queries. Barriers wait for it, so nothing slow may run on it.
type control struct {
	mu   sync.Mutex
	conn *pgx.Conn
	// sampled hands the activity in each new sample to a harmWatch that waits for it.
	sampled chan activity
}

func newControl(conn *pgx.Conn) *control { return &control{conn: conn, sampled: make(chan activity)} }

// use gives one goroutine at a time the connection, for longestSilence at most.
func (c *control) use(ctx context.Context, query func(context.Context, *pgx.Conn) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, longestSilence)
	defer cancel()
	return query(ctx, c.conn)
}

// scan runs a query that returns one row. Each function and operator in it must take exactly the types that it is
// given, or the server may pick another role's from the search path. Any other query needs catalog.QueryJSON.
func (c *control) scan(ctx context.Context, query string, args []any, into ...any) error {
	return c.use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, query, args...).Scan(into...)
	})
}

// sample is the state of the database at one moment.
type sample struct {
	visible snapshot
	// written is the end of the log. Each visible commit lies before it.
	written pglogrepl.LSN
	activity
}

// activity is the part of a sample that says whether the slot or the standbys need another look.
type activity struct {
	// flushed is how much of the log is on disk. The stream carries only that part.
	flushed pglogrepl.LSN
	// senders lists the processes that send the log to a standby or a reader.
	senders      string
	standbyNames string
}

// sample asks for the state of the database, and writes nothing. The server takes a statement's snapshot before it
// calls any function, so the positions are never older than the snapshot.
func (c *control) sample(ctx context.Context) (s sample, err error) {
	const query = `SELECT pg_current_snapshot()::text,
		pg_current_wal_insert_lsn()::text, pg_current_wal_flush_lsn()::text,
		ARRAY(SELECT pid FROM pg_stat_get_wal_senders())::text, current_setting('synchronous_standby_names')`
	var visible string
	if err := c.scan(ctx, query, nil, &visible, &s.written, &s.flushed, &s.senders, &s.standbyNames); err != nil {
		return s, fmt.Errorf("asking for the position of the log: %w", err)
	}
	select {
	case c.sampled <- s.activity:
	default:
	}
	s.visible, err = parseSnapshot(visible)
	return s, err
}

// flush commits an empty message, which brings the log before it to the disk and so into the stream.
// It waits for no standby.
func (c *control) flush(ctx context.Context) error {
	const statement = `SELECT set_config('synchronous_commit', 'local', true),
		pg_logical_emit_message(true, 'redis_cache', ''::text)`
	if err := c.scan(ctx, statement, nil, nil, nil); err != nil {
		return fmt.Errorf("flushing the log: %w", err)
	}
	return nil
}

// openTransactions lists this database's transactions that have written something and are not visible yet.
// A snapshot would not do, since it leaves out those that began after the latest commit.
func (c *control) openTransactions(ctx context.Context) (xids []uint32, err error) {
	const query = `SELECT ARRAY(SELECT xid::text::bigint FROM (
			SELECT backend_xid, datname FROM pg_stat_activity
			UNION ALL SELECT transaction, database FROM pg_prepared_xacts
		) AS transactions (xid, database)
		WHERE xid IS NOT NULL AND database = current_database())`
	if err := c.scan(ctx, query, nil, &xids); err != nil {
		return nil, fmt.Errorf("listing the open transactions: %w", err)
	}
	return xids, nil
}

// findSlot makes sure that this connection and the stream lead to the same server.
func (c *control) findSlot(ctx context.Context, name string) error {
	const query = "SELECT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1)"
	var found bool
	err := c.scan(ctx, query, []any{name}, &found)
	if err == nil && !found {
		return errOtherServer
	}
	return err
}
