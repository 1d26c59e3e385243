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

// largestRow is the most bytes that one change may have in the stream, where its values are text. The reader holds a
// change in memory whole, so it gives up the slot rather than read a larger one.
const largestRow = 16 << 20

// prepareSlot fixes how values are spelled, lets the making of the slot wait as long as it must, and has the server
// drop the slot of a reader that has been silent for 4 s.
const prepareSlot = `
	SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres'; SET bytea_output = 'hex';
	SET extra_float_digits = 1; SET standard_conforming_strings = on;
	SET statement_timeout = 0; SET lock_timeout = 0; SET wal_sender_timeout = '4s';
	SET idle_session_timeout = '4s'`

// noticeHangUp has the server drop a slot that is still being made when the reader goes. Some platforms refuse it.
const noticeHangUp = "SET client_connection_check_interval = '1s'"

var (
	errStreamEnded = errors.New("the server ended the stream")
	errLargeRow    = fmt.Errorf("a row takes more than %d MiB, so the feed starts anew after it", largestRow>>20)
)

// slot is a temporary replication slot and its connection. The server drops the slot when the connection ends.
type slot struct {
	conn *pgconn.PgConn
	name string
	// start is where the stream begins. It carries each transaction that commits after that.
	start pglogrepl.LSN

	received    atomic.Uint64 // the position up to which the stream has been decoded
	confirmSoon signal
}

func newSlot() *slot {
	return &slot{name: "redis_cache_" + strings.ToLower(rand.Text()[:12]), confirmSoon: newSignal()}
}

// open makes the slot on the server, and starts its stream.
func (s *slot) open(ctx context.Context, settings Settings) (err error) {
	if s.conn, err = settings.connectForLog(ctx); err != nil {
		return err
	}
	s.conn.Frontend().SetMaxBodyLen(largestRow)
	if err = s.create(ctx); err == nil {
		err = s.stream(ctx, settings.Publication)
	}
	if err != nil {
		hangUp(s.conn)
		return fmt.Errorf("making a replication slot: %w", err)
	}
	return nil
}

// create asks for no snapshot, since the server fails to make one while transactions with many savepoints run.
func (s *slot) create(ctx context.Context) error {
	_ = s.conn.Exec(ctx, noticeHangUp).Close() // a broken connection fails again below
	if err := s.conn.Exec(ctx, prepareSlot).Close(); err != nil {
		return err
	}
	created, err := pglogrepl.CreateReplicationSlot(ctx, s.conn, s.name, "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "NOEXPORT_SNAPSHOT"})
	if err != nil {
		return err
	}
	s.start, err = pglogrepl.ParseLSN(created.ConsistentPoint)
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

// confirmUntilClosed tells the server how much of the log it may free. That is all that has been received, purged or
// not, because the next reading begins with a gap anyway. Each confirmation asks for a reply, so that a silent stream
// is a broken one. It closes the connection when it returns.
func (s *slot) confirmUntilClosed(ctx context.Context, control *control) error {
	defer s.conn.Conn().Close()
	harm := harmWatch{control: control, slotName: s.name}
	for s.confirmSoon.wait(ctx, pingInterval) {
		// The check comes after the position is read and before it is sent. So a commit that waits for a synchronous
		// standby is not confirmed, even if the setting has only just changed.
		position := max(s.start, pglogrepl.LSN(s.received.Load()))
		if err := harm.check(ctx, position); err != nil {
			return err
		}
		if err := s.conn.Conn().SetWriteDeadline(time.Now().Add(longestSilence)); err != nil {
			return err
		}
		err := pglogrepl.SendStandbyStatusUpdate(ctx, s.conn, pglogrepl.StandbyStatusUpdate{
			WALWritePosition: position,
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

// next returns the stream's next message. It reads from the Frontend, because confirmUntilClosed writes at the same
// time and a PgConn is for one goroutine only.
func (s *slot) next() ([]byte, error) {
	for {
		if err := s.conn.Conn().SetReadDeadline(time.Now().Add(longestSilence)); err != nil {
			return nil, err
		}
		received, err := s.conn.Frontend().Receive()
		if _, isTooLarge := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); isTooLarge {
			return nil, errLargeRow
		}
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
