package postgres

import (
	"slices"
	"strings"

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
	// Rows are the row before the change and the row after it, as far as there is one.
	// A truncation has one row, whose values are all unknown.
	Rows []Row
}

// Row is one version of a row.
type Row interface {
	// Value is a column as text. It is Null for NULL, Missing for the empty text, and Unknown if the log lacks it.
	Value(column string) keys.Value
}

// Is reports whether a rule's name or schema.name means the changed table, or one that includes it.
func (c *Change) Is(name string) bool {
	return c.Table.Is(name) || slices.ContainsFunc(c.Ancestors, func(table catalog.Name) bool { return table.Is(name) })
}

var unknown = keys.Value{State: keys.Unknown}

// anyRow stands for each row of a truncated table.
type anyRow struct{}

func (anyRow) Value(string) keys.Value { return unknown }

// loggedRow is a row as the log carries it.
type loggedRow struct {
	relation *relation
	tuple    *pglogrepl.TupleData // nil if the log has none
	// keyOnly says that the columns outside the replica identity are not this version's.
	keyOnly bool
	// before is the same row before an update, which may hold a value that the update left out of line.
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
		if r.keyOnly { // no key is NULL, but a partition's key may be narrower than that of the root that publishes it
			return unknown, noOldValue
		}
		return keys.Value{State: keys.Null}, ""
	case pglogrepl.TupleDataTypeText:
		return keys.Text(asText(column.typeName, string(datum.Data))), ""
	}
	return unknown, unchangedToast
}

// asText spells a value as a cast to text does, which for two types is not how the log spells it.
func asText(typeName, logged string) string {
	switch {
	case typeName == typeBool && logged == "t":
		return "true"
	case typeName == typeBool:
		return "false"
	case typeName == typePaddedChar:
		return strings.TrimRight(logged, " ")
	}
	return logged
}
