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

// Is reports whether a rule's name or schema.name means the changed table, or one that includes it.
func (c *Change) Is(name string) bool {
	return c.Table.Is(name) || slices.ContainsFunc(c.Ancestors, func(table catalog.Name) bool { return table.Is(name) })
}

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
	// before is the same row before an update. The log omits a large value (TOAST) that an update did not change,
	// but the old row may have it.
	before *loggedRow
}

func (r *loggedRow) Value(name string) keys.Value {
	value, lack := r.read(name)
	if lack == unchangedToast && r.before != nil {
		if old, oldLack := r.before.read(name); oldLack == "" {
			return old
		}
	}
	if lack != "" {
		r.relation.reportLack(name, lack)
	}
	return value
}

func (r *loggedRow) read(name string) (keys.Value, lack) {
	column, exists := r.relation.columns[name]
	switch {
	case !exists:
		return unknown, noSuchColumn
	case r.tuple == nil || r.keyOnly && !column.isKey:
		return unknown, noOldValue
	}
	datum := r.tuple.Columns[column.index]
	switch datum.DataType {
	case pglogrepl.TupleDataTypeNull:
		// A key is never NULL. This one only looks so, because the partition's key has fewer columns than the key of
		// the root table under whose name it is published.
		if r.keyOnly {
			return unknown, noOldValue
		}
		return keys.Value{State: keys.Null}, ""
	case pglogrepl.TupleDataTypeText:
		return r.relation.types.value(column.typeID, datum.Data), ""
	}
	return unknown, unchangedToast
}
