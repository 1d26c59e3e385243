package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

const (
	catalogTimeout  = 30 * time.Second
	usualCatalogGap = time.Second
	// catalogRest limits the server's work: after a reading, the reader waits this many times as long as it took.
	catalogRest = 10
)

// The log leaves out what an open transaction did to a table before that was published. Making a new slot waits for
// such transactions, and the purge after it covers them.
var errAltered = errors.New("the publication was altered, so the feed starts anew")

// catalogWatch reads what the log does not carry: DDL, refreshes, and which tables are published.
// It has a connection of its own, so that no barrier waits for a large catalog.
type catalogWatch struct {
	feed *Feed
	conn *pgx.Conn

	latest *catalog.Catalog
	readAt snapshot
	// foundDDL counts the readings that may have shown DDL, for the decoder.
	foundDDL atomic.Uint64
}

// checkedCatalog is a reading of the catalog, and the latest time at which it was known to be true.
type checkedCatalog struct {
	*catalog.Catalog
	at time.Time
	// visible are the transactions that it shows. The backlog files the catalog's purges under one of them.
	visible snapshot
}

// openCatalogWatch connects, and fails if the server, the role or the publication keeps the feed from working.
func openCatalogWatch(ctx context.Context, feed *Feed) (*catalogWatch, error) {
	conn, err := feed.settings.connect(ctx)
	if err != nil {
		return nil, err
	}
	w := &catalogWatch{feed: feed, conn: conn}
	if err := w.checkServer(ctx); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *catalogWatch) close() { hangUp(w.conn) }

func (w *catalogWatch) checkServer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, longestSilence)
	defer cancel()
	server, err := catalog.ReadServer(ctx, w.conn, w.feed.settings.Publication)
	if err != nil {
		return err
	}
	for _, finding := range server.Findings() {
		if finding.Fatal {
			return errors.New(finding.Text)
		}
	}
	if !server.HasPublication {
		return w.noPublication()
	}
	return nil
}

func (w *catalogWatch) noPublication() error {
	return fmt.Errorf("the publication %q does not exist", w.feed.settings.Publication)
}

// keepRefreshing reads the catalog often enough for DDL to purge within max_lag. Where max_lag allows it, a catalog
// that is slow to read is read less often.
func (w *catalogWatch) keepRefreshing(ctx context.Context, inbox *inbox) error {
	var took time.Duration
	for background.Sleep(ctx, min(w.feed.rules.Load().maxLag/3, max(usualCatalogGap, catalogRest*took))) {
		began := time.Now()
		if err := w.refresh(ctx, inbox); err != nil {
			return err
		}
		took = time.Since(began)
	}
	return ctx.Err()
}

// refresh gives the prover the catalog as it is now. Unless a transaction has ended, the last reading still holds.
func (w *catalogWatch) refresh(ctx context.Context, inbox *inbox) error {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	began := time.Now()
	var text string
	if err := w.conn.QueryRow(ctx, "SELECT pg_current_snapshot()::text").Scan(&text); err != nil {
		return err
	}
	now, err := parseSnapshot(text)
	if err != nil {
		return err
	}
	if w.latest == nil || !now.equal(w.readAt) {
		read, err := catalog.Read(ctx, w.conn, w.feed.settings.Publication, w.latest)
		if err != nil {
			return err
		}
		if err := w.compare(read); err != nil {
			return err
		}
		w.latest, w.readAt = read, now
	}
	inbox.setCatalog(checkedCatalog{Catalog: w.latest, at: began, visible: now})
	return nil
}

// compare looks at a new reading before it replaces the latest one. An error makes the feed start anew.
func (w *catalogWatch) compare(read *catalog.Catalog) error {
	switch {
	case !read.Publication.Exists:
		return w.noPublication()
	case read == w.latest:
	case w.latest == nil:
		w.foundDDL.Add(1) // the decoder has begun before the first reading
	case !read.PublishesAs(w.latest):
		return errAltered
	case read.HasDDLSince(w.latest):
		w.foundDDL.Add(1)
	}
	return nil
}
