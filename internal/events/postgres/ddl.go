package postgres

import (
	"strconv"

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
	d.inbox.addDDL(d.xid)
	d.forgetLineages()
}

// schema is the version of the database's schema. DDL that the log has announced changes it before the catalog shows
// that DDL. Otherwise an adapter would go on with its old analyses, and the next write might not purge what they name.
func (p *prover) schema() string {
	schema := p.coverage.Schema
	var announced uint64
	for _, xid := range p.announced {
		if p.latest.visible.sees(xid) {
			announced += uint64(xid)
		}
	}
	if announced != 0 {
		schema += "+" + strconv.FormatUint(announced, 36)
	}
	return p.repeats.underLag(schema)
}

// noticeDDL reports whether the catalog has shown DDL since the last call, and if so forgets the lineages.
func (d *decoder) noticeDDL() bool {
	found := d.watch.foundDDL.Load()
	if found == d.knownDDL {
		return false
	}
	d.knownDDL = found
	d.forgetLineages()
	return true
}

// forgetLineages has each table looked up again. The log describes a table anew when that table is altered, but not
// when its schema is renamed, or when its parent is renamed or gets another parent.
func (d *decoder) forgetLineages() {
	for _, r := range d.relations {
		r.lineage = lineage{}
	}
}

// addChangesSince puts the purges for the difference between two readings of the catalog in the backlog.
func (p *prover) addChangesSince(earlier *catalog.Catalog) {
	xids := []uint32{p.catalog.visible.anyVisible()}
	if p.catalog.HasDDLSince(earlier) {
		p.feed.report.Quiet().Info("DDL has changed the database, so the routes with table rules are purged")
		p.backlog.add(&changes{xids: xids})
		p.backlog.widen() // the waiting changes may have been filed under old ancestors
		return
	}
	truncated := p.catalog.TruncatedSince(earlier)
	if len(truncated) == 0 {
		return
	}
	batch := p.rules.sink.NewBatch()
	for _, table := range truncated {
		p.feed.meter.countsOf(table.Name).add(Truncate)
		batch.Add(truncation(table.Name, table.Ancestors()))
	}
	p.backlog.add(&changes{batch: batch, xids: xids})
}

func truncation(table catalog.Name, ancestors []catalog.Name) *Change {
	return &Change{Table: table, Ancestors: ancestors, Operation: Truncate, Rows: []Row{anyRow{}}}
}
