package postgres

import (
	"unicode/utf8"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/readset"
)

// Tags lists the tags of the read sets that a change to one version of a row can alter. Any row but one from the log
// stands for all rows. A read set may name the table, or one that includes it.
func (c *Change) Tags(row Row) []readset.Tag {
	tags := []readset.Tag{readset.Everything}
	for _, table := range c.tables() {
		tags = append(tags, readset.Table(table.Name))
		if logged, ok := row.(*loggedRow); ok {
			tags = logged.appendTags(tags, table.Name)
		} else {
			tags = append(tags, readset.AnyRow(table.Name))
		}
	}
	return tags
}

func (r *loggedRow) appendTags(tags []readset.Tag, table string) []readset.Tag {
	for name, column := range r.relation.columns {
		datum, lack := r.datum(name)
		switch {
		case lack != "" || !isHashed(r.relation.types.known[column.typeID]) || !utf8.Valid(datum.Data):
			tags = append(tags, readset.AnyValue(table, name))
		case datum.DataType == pglogrepl.TupleDataTypeText: // NULL equals no value
			tags = append(tags, readset.Value(table, name, datum.Data))
		}
	}
	// The log leaves out generated columns, and those that a publication's column list lacks.
	for _, name := range r.relation.lineage.columns {
		if _, isLogged := r.relation.columns[name]; !isLogged {
			tags = append(tags, readset.AnyValue(table, name))
		}
	}
	return tags
}

// isHashed reports whether the log spells the values of a type as a read set does before it hashes them.
func isHashed(t valueType) bool {
	switch t.Base {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.UUIDOID, pgtype.TextOID, pgtype.VarcharOID:
		return t.Arrays == 0
	}
	return false
}
