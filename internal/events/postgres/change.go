package postgres

import (
	"bytes"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Operation is what a change did to its table.
type Operation string

// The operations that the log carries.
const (
	Insert   Operation = "insert"
	Update   Operation = "update"
	Delete   Operation = "delete"
	Truncate Operation = "truncate"
)

// Change is a committed change to one row, or the truncation of a table.
type Change struct {
	Table catalog.Name
	// Ancestors are the tables that Table is a partition or a child of, the nearest first.
	Ancestors []catalog.Name
	Operation Operation
	// Rows are the row before the change, unless it is an insert, and the row after it, unless it is a delete.
	// A truncation has one row, whose values are all unknown.
	Rows []Row
}

// Row is one version of a row.
type Row interface {
	// Value is a column as text, or as a JSON array if it holds an array or JSON. It is Null for NULL, Missing for the
	// empty text, and Unknown if the log lacks it.
	Value(column string) keys.Value
}

// Names lists all that a rule may call the changed table: its own name and its ancestors', with a schema and without.
func (c *Change) Names() []string { return catalog.Spellings(c.tables()...) }

func (c *Change) tables() []catalog.Name { return append([]catalog.Name{c.Table}, c.Ancestors...) }

// ChangedColumns lists, by name, the columns to which an update has given another value.
// That is known only if the log has the whole old row.
func (c *Change) ChangedColumns() (names []string, known bool) {
	if c.Operation != Update {
		return nil, false
	}
	after, isLogged := c.Rows[len(c.Rows)-1].(*loggedRow)
	if !isLogged || after.before.keyOnly {
		return nil, false
	}
	for name, column := range after.relation.columns {
		old := after.before.tuple.Columns[column.index]
		current := after.tuple.Columns[column.index]
		isKept := current.DataType == pglogrepl.TupleDataTypeToast // the log omits a large value that stays
		if !isKept && (current.DataType != old.DataType || !bytes.Equal(current.Data, old.Data)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, true
}

var unknown = keys.Value{State: keys.Unknown}

// anyRow stands for each row of a truncated table.
type anyRow struct{}

func (anyRow) Value(string) keys.Value { return unknown }

// loggedRow is a row as the log carries it.
type loggedRow struct {
	relation *relation
	tuple    *pglogrepl.TupleData // nil if the log has none
	// keyOnly says that the tuple has this version's values only for the columns of the replica identity.
	keyOnly bool
	// isOld says that this is the row before an update or a delete.
	isOld bool
	// before is the same row before an update. The log omits a large value (TOAST) that an update did not change,
	// but the old row may have it.
	before *loggedRow
}

func (r *loggedRow) Value(name string) keys.Value {
	datum, lack := r.datum(name)
	switch {
	case lack != "":
		r.relation.reportLack(name, lack)
		return unknown
	case datum.DataType == pglogrepl.TupleDataTypeNull:
		return keys.Value{State: keys.Null}
	}
	return r.relation.types.value(r.relation.columns[name].typeID, datum.Data)
}

// datum is a column's text or NULL, or else why the log lacks it.
func (r *loggedRow) datum(name string) (*pglogrepl.TupleDataColumn, lack) {
	column, exists := r.relation.columns[name]
	switch {
	case !exists:
		return nil, noSuchColumn
	case r.tuple == nil || r.keyOnly && !column.isKey:
		return nil, noOldValue
	}
	datum := r.tuple.Columns[column.index]
	switch {
	// A partition may log fewer old values than the identity of the root table under whose name it is published.
	// The others then look like NULL.
	case datum.DataType == pglogrepl.TupleDataTypeNull && r.isOld && r.relation.lineage.isPartitioned:
		return nil, noOldValue
	case datum.DataType != pglogrepl.TupleDataTypeToast:
		return datum, ""
	}
	if r.before != nil {
		if old, lack := r.before.datum(name); lack == "" {
			return old, ""
		}
	}
	return nil, unchangedToast
}
