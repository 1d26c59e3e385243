package postgres

import (
	"github.com/jackc/pglogrepl"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

const (
	flagKey      = 1
	identityFull = 'f'
)

// lack is why the log does not carry a value.
type lack string

const (
	noSuchColumn   lack = "the log has no such column"
	noOldValue     lack = "its old value is outside the table's replica identity"
	unchangedToast lack = "its value is stored out of line (TOAST), and an update that keeps it does not log it"
)

// relation is a table as the stream last described it.
type relation struct {
	feed         *Feed
	table        catalog.Name
	columns      map[string]column
	types        *types
	logsWholeRow bool
	lineage      lineage
	counts       *tableCounts
	reported     map[lackingValue]bool
}

type column struct {
	index  int
	isKey  bool // part of the replica identity
	typeID uint32
}

type lackingValue struct {
	table  catalog.Name
	column string
	why    lack
}

func newRelation(feed *Feed, m *pglogrepl.RelationMessage, types *types) *relation {
	table := catalog.Name{Schema: m.Namespace, Name: m.RelationName}
	r := &relation{
		feed:         feed,
		table:        table,
		types:        types,
		columns:      map[string]column{},
		logsWholeRow: m.ReplicaIdentity == identityFull,
		counts:       feed.meter.countsOf(table),
		reported:     map[lackingValue]bool{},
	}
	for i, c := range m.Columns {
		r.columns[c.Name] = column{index: i, isKey: c.Flags&flagKey != 0, typeID: c.DataType}
	}
	return r
}

func (r *relation) typeIDs() (ids []uint32) {
	for _, c := range r.columns {
		ids = append(ids, c.typeID)
	}
	return ids
}

func (r *relation) inserted(m *pglogrepl.InsertMessage) []Row {
	return []Row{&loggedRow{relation: r, tuple: m.Tuple}}
}

func (r *relation) updated(m *pglogrepl.UpdateMessage) []Row {
	keyOnly := m.OldTupleType != pglogrepl.UpdateMessageTupleTypeOld
	before := &loggedRow{relation: r, tuple: m.OldTuple, keyOnly: keyOnly, isOld: true}
	if m.OldTuple == nil && !r.logsWholeRow {
		before.tuple = m.NewTuple // the log leaves out a key that has not changed
	}
	return []Row{before, &loggedRow{relation: r, tuple: m.NewTuple, before: before}}
}

func (r *relation) deleted(m *pglogrepl.DeleteMessage) []Row {
	keyOnly := m.OldTupleType != pglogrepl.DeleteMessageTupleTypeOld
	return []Row{&loggedRow{relation: r, tuple: m.OldTuple, keyOnly: keyOnly, isOld: true}}
}

// reportLack logs, once for each column and reason, that a rule needs a value which the log does not carry.
func (r *relation) reportLack(column string, why lack) {
	value := lackingValue{r.table, column, why}
	if r.reported[value] {
		return
	}
	r.reported[value] = true
	if _, isLogged := r.feed.lacking.LoadOrStore(value, true); isLogged {
		return
	}
	cure := catalog.LogWholeRows(r.table) + " -- if caddy redis-cache postgres check prints it too"
	if why == noSuchColumn {
		cure = "name a column as the catalog spells it, that is published and not generated"
	}
	r.feed.report.Log().Warn("a table rule lacks a value, so it purges as for any value",
		zap.Stringer("table", r.table), zap.String("column", column),
		zap.String("why", string(why)), zap.String("cure", cure))
}
