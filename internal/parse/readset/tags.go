// Package readset is what a response read of the database, and what a change to the database touches. Both are lists
// of tags, and a change purges the entries with which it has a tag in common.
//
//	An entry that read     carries                                      A change purges
//	anything               *                                            *, always
//	a whole table          TABLE                                        TABLE, always
//	some rows              TABLE:COLUMN=HASH for each value,            TABLE:COLUMN=HASH for each value of the row,
//	                       TABLE:COLUMN, and TABLE:                     or else TABLE:COLUMN, or else TABLE:
package readset

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// Tag names a table, a column, or the rows that have one value in a column.
type Tag struct {
	name string
	// column is the name of a row's column tag. Each entry with the row's tag has that one too.
	column string
}

// Everything is the tag of an entry whose reads are not known.
var Everything = Tag{name: "*"}

const hashDigits = 8

// Table is the tag of the entries that read a table whole.
func Table(table string) Tag { return Tag{name: table} }

// AnyRow is the tag of the entries that read some rows of a table.
func AnyRow(table string) Tag { return Tag{name: table + ":"} }

// AnyValue is the tag of the entries that read some rows of a table by one column.
func AnyValue(table, column string) Tag { return Tag{name: table + ":" + column} }

// Value is the tag of the entries that read the rows with one value. It holds only a hash, since tokens are values too.
func Value(table, column string, value []byte) Tag {
	sum := sha256.Sum256(value)
	return hashed(table, column, hex.EncodeToString(sum[:hashDigits/2]))
}

func hashed(table, column, hash string) Tag {
	wider := AnyValue(table, column).name
	return Tag{name: wider + "=" + hash, column: wider}
}

// Marks lists the marks of tags, for the routes and gates that share a name.
func Marks(readers string, tags []Tag) []invalidate.Mark {
	prefix := invalidate.ReadSetGroups + readers + ":"
	marks := make([]invalidate.Mark, len(tags))
	for i, tag := range tags {
		marks[i] = invalidate.GroupMark(prefix + tag.name)
		if tag.column != "" {
			marks[i] = marks[i].Within(prefix + tag.column)
		}
	}
	return marks
}

func tagName(mark invalidate.Mark) string {
	_, name, _ := strings.Cut(strings.TrimPrefix(mark.Name, invalidate.ReadSetGroups), ":")
	return name
}

// ChangedTable is the table whose change has put a mark in a purge. Each change has one such mark.
func ChangedTable(mark invalidate.Mark) (table string, found bool) {
	if !mark.IsOfReadSet() {
		return "", false
	}
	table = tagName(mark)
	return table, table != Everything.name && !strings.Contains(table, ":")
}

// Items lists the read set among an entry's groups, with one value to an item.
func Items(groups []string) (items []string) {
	for _, group := range groups {
		mark, _ := invalidate.ParseMark(group)
		name, _ := url.PathUnescape(tagName(mark))
		if mark.IsOfReadSet() && (strings.Contains(name, "=") || !strings.Contains(name, ":")) {
			items = append(items, name)
		}
	}
	return items
}
