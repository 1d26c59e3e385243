package postgres

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

const (
	catalogTimeout    = 30 * time.Second
	longestCatalogGap = time.Second
	// catalogRest is how many times as long as a reading of the catalog took the reader waits before the next.
	catalogRest = 10
	// lineageTries is how often a table is looked for while the commit that made it is not visible.
	lineageTries = 5
)

var (
	errRenamed = errors.New("a schema or a table with partitions was renamed, so the feed starts anew")
	// A new slot waits for the open transactions, whose earlier changes the old publication may have left out.
	errAltered = errors.New("the publication was altered, so the feed starts anew")
)

// catalogWatch reads what the log does not carry: which tables are published, and which are partitions.
// It has a connection of its own, so that no barrier waits for a large catalog.
type catalogWatch struct {
	feed *Feed

	mu   sync.Mutex // for conn
	conn *pgx.Conn

	latest *catalog.Catalog
	readAt string // the snapshot
}

// openCatalogWatch fails if the database is not fit to be read.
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

// keepRefreshing notices a table that has left the publication before max_lag is over.
func (w *catalogWatch) keepRefreshing(ctx context.Context, inbox *inbox) error {
	var took time.Duration
	for background.Sleep(ctx, max(min(w.feed.rules.Load().maxLag/3, longestCatalogGap), catalogRest*took)) {
		began := time.Now()
		if err := w.refresh(ctx, inbox); err != nil {
			return err
		}
		took = min(time.Since(began), longestCatalogGap)
	}
	return ctx.Err()
}

// refresh reads the catalog if any transaction has ended since it last did, and hands it over if it has changed.
func (w *catalogWatch) refresh(ctx context.Context, inbox *inbox) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	var now string
	if err := w.conn.QueryRow(ctx, "SELECT pg_current_snapshot()::text").Scan(&now); err != nil || now == w.readAt {
		return err
	}
	read, err := catalog.Read(ctx, w.conn, w.feed.settings.Publication)
	if catalog.IsLocked(err) && w.latest != nil {
		return nil // until the next refresh
	}
	if err != nil {
		return err
	}
	if err := w.whyStartAnew(read); err != nil {
		return err
	}
	w.readAt = now
	if !reflect.DeepEqual(read, w.latest) {
		w.latest = read
		inbox.setCatalog(read)
	}
	return nil
}

func (w *catalogWatch) whyStartAnew(read *catalog.Catalog) error {
	switch {
	case !read.Publication.Exists:
		return w.noPublication()
	case w.latest == nil:
		return nil
	case !read.PublishesAs(w.latest):
		return errAltered
	case read.RenamesParentsOf(w.latest):
		return errRenamed
	}
	return nil
}

// lineage is what a table is part of, as the catalog said when one transaction was decoded.
type lineage struct {
	ancestors []catalog.Name
	xid       uint32
	// isFinal says that the catalog showed what that transaction did to it.
	isFinal bool
	// isHidden says that the catalog did not show the table yet, or any more, so that it may be a partition of any.
	isHidden bool
}

func (w *catalogWatch) lineageOf(ctx context.Context, table, xid uint32) (lineage, error) {
	for try := 1; ; try++ {
		found, err := w.readLineage(ctx, table, xid)
		if err != nil || !found.isHidden || found.isFinal || try == lineageTries {
			return found, err
		}
		if !background.Sleep(ctx, firstVisibilityPoll<<try) {
			return found, ctx.Err()
		}
	}
}

func (w *catalogWatch) readLineage(ctx context.Context, table, xid uint32) (lineage, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, longestSilence)
	defer cancel()
	found, err := catalog.ReadLineage(ctx, w.conn, table)
	if err != nil {
		return lineage{}, err
	}
	visible, err := parseSnapshot(found.Snapshot)
	return lineage{ancestors: found.Ancestors, xid: xid, isFinal: visible.sees(xid), isHidden: !found.Exists}, err
}
