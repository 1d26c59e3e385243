package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// prepareSlot pins how values are spelled, lets the making of the slot wait, and has the server drop the slot of a
// reader that has fallen silent.
const prepareSlot = `
	SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres'; SET bytea_output = 'hex';
	SET extra_float_digits = 1; SET standard_conforming_strings = on;
	SET statement_timeout = 0; SET lock_timeout = 0; SET wal_sender_timeout = '4s';
	SET idle_in_transaction_session_timeout = '4s'; SET idle_session_timeout = '4s'`

// noticeHangUp ends the wait for open transactions if the reader dies meanwhile. Some platforms refuse it.
const noticeHangUp = "SET client_connection_check_interval = '1s'"

var errStreamEnded = errors.New("the server ended the stream")

// slot is a temporary replication slot, and the connection with which it goes.
type slot struct {
	conn *pgconn.PgConn
	name string
	// start is where the stream begins, and before holds the transactions that committed ahead of that.
	start  pglogrepl.LSN
	before snapshot

	received    atomic.Uint64
	confirmSoon signal
}

func openSlot(ctx context.Context, settings Settings) (*slot, error) {
	conn, err := settings.connectForLog(ctx)
	if err != nil {
		return nil, err
	}
	s := &slot{conn: conn, name: "redis_cache_" + strings.ToLower(rand.Text()[:12]), confirmSoon: newSignal()}
	if err = s.create(ctx); err == nil {
		err = s.stream(ctx, settings.Publication)
	}
	if err != nil {
		hangUp(conn)
		return nil, fmt.Errorf("making a replication slot: %w", err)
	}
	return s, nil
}

func (s *slot) create(ctx context.Context) error {
	_ = s.conn.Exec(ctx, noticeHangUp).Close() // a broken connection fails again below
	for _, statement := range []string{prepareSlot, "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ"} {
		if err := s.conn.Exec(ctx, statement).Close(); err != nil {
			return err
		}
	}
	created, err := pglogrepl.CreateReplicationSlot(ctx, s.conn, s.name, "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "USE_SNAPSHOT"})
	if err != nil {
		return err
	}
	if s.start, err = pglogrepl.ParseLSN(created.ConsistentPoint); err != nil {
		return err
	}
	results, err := s.conn.Exec(ctx, "SELECT pg_current_snapshot(); COMMIT").ReadAll()
	if err != nil {
		return err
	}
	s.before, err = parseSnapshot(string(results[0].Rows[0][0]))
	return err
}

// stream asks for protocol 1, which sends a transaction only once it has committed.
func (s *slot) stream(ctx context.Context, publication string) error {
	ctx, cancel := context.WithTimeout(ctx, longestSilence)
	defer cancel()
	names := strings.ReplaceAll(pgx.Identifier{publication}.Sanitize(), "'", "''")
	return pglogrepl.StartReplication(ctx, s.conn, s.name, s.start, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "messages 'true'", "publication_names '" + names + "'"},
	})
}

// confirmUntilClosed lets the server free the log that has been received: no later reading will ask for it. Each
// confirmation asks for a reply, so a working stream is never silent. It closes the connection when it returns.
func (s *slot) confirmUntilClosed(ctx context.Context) error {
	defer s.conn.Conn().Close()
	for s.confirmSoon.wait(ctx, pingInterval) {
		if err := s.conn.Conn().SetWriteDeadline(time.Now().Add(longestSilence)); err != nil {
			return err
		}
		err := pglogrepl.SendStandbyStatusUpdate(ctx, s.conn, pglogrepl.StandbyStatusUpdate{
			WALWritePosition: max(s.start, pglogrepl.LSN(s.received.Load())),
			ReplyRequested:   true,
		})
		if err != nil {
			return fmt.Errorf("confirming the log: %w", err)
		}
	}
	return ctx.Err()
}

// receive decodes the stream until it breaks.
func (s *slot) receive(ctx context.Context, decoder *decoder) error {
	for {
		data, err := s.next()
		if err == nil {
			err = s.handle(ctx, data, decoder)
		}
		if err != nil {
			return fmt.Errorf("reading the log: %w", err)
		}
		s.received.Store(uint64(decoder.position))
	}
}

// next reads past PgConn, which is not for two goroutines. Its Frontend keeps the two directions apart.
func (s *slot) next() ([]byte, error) {
	for {
		if err := s.conn.Conn().SetReadDeadline(time.Now().Add(longestSilence)); err != nil {
			return nil, err
		}
		received, err := s.conn.Frontend().Receive()
		if err != nil {
			return nil, err
		}
		switch received := received.(type) {
		case *pgproto3.CopyData:
			return received.Data, nil
		case *pgproto3.ErrorResponse:
			return nil, pgconn.ErrorResponseToPgError(received)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return nil, errStreamEnded
		}
	}
}

func (s *slot) handle(ctx context.Context, data []byte, decoder *decoder) error {
	switch data[0] {
	case pglogrepl.PrimaryKeepaliveMessageByteID:
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err != nil {
			return err
		}
		decoder.advance(keepalive.ServerWALEnd)
		if keepalive.ReplyRequested {
			s.received.Store(uint64(decoder.position))
			s.confirmSoon.raise()
		}
	case pglogrepl.XLogDataByteID:
		record, err := pglogrepl.ParseXLogData(data[1:])
		if err != nil {
			return err
		}
		return decoder.decode(ctx, record.WALData)
	}
	return nil
}
