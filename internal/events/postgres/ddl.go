package postgres

import (
	"github.com/jackc/pglogrepl"

	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

// DDL reaches the feed in two ways. The catalog always shows it, within max_lag. If the event trigger is installed, the
// log announces it too, in time for the barrier. Both purge, since the trigger does not see everything, such as roles.

// addAnnounced notes the DDL or the refresh that the event trigger has announced.
func (d *decoder) addAnnounced(m *pglogrepl.LogicalDecodingMessage) {
	announced, isOurs := catalog.ParseAnnouncement(m.Prefix, m.Content)
	if !isOurs || !m.Transactional {
		return
	}
	if announced.Refreshed != nil {
		d.inbox.addChange(d.xid, truncation(*announced.Refreshed, nil))
		return
	}
	d.inbox.addChange(d.xid, nil)
	for _, r := range d.relations {
		r.lineage = lineage{} // the DDL may have changed its ancestors
	}
}

// changesSince is what to purge for the difference between two readings of the catalog, or nil.
func (p *prover) changesSince(earlier *catalog.Catalog) *changes {
	xids := []uint32{p.catalog.visibleXID}
	if p.catalog.HasDDLSince(earlier) {
		p.feed.report.Quiet().Info("DDL has changed the database, so the routes with table rules are purged")
		return &changes{xids: xids}
	}
	truncated := p.catalog.TruncatedSince(earlier)
	if len(truncated) == 0 {
		return nil
	}
	batch := p.rules.sink.NewBatch()
	for _, table := range truncated {
		p.feed.meter.countsOf(table.Name).add(Truncate)
		batch.Add(truncation(table.Name, table.Ancestors()))
	}
	return &changes{batch: batch, xids: xids}
}

func truncation(table catalog.Name, ancestors []catalog.Name) *Change {
	return &Change{Table: table, Ancestors: ancestors, Operation: Truncate, Rows: []Row{anyRow{}}}
}
