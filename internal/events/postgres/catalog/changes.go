package catalog

import (
	"slices"
	"strconv"
)

// version is a cheap summary of the catalog. While it stays the same, there is nothing new to read.
type version struct {
	// Definitions changes only with DDL. It covers all but pg_class, such as columns, functions, policies and roles.
	Definitions int64
	// Relations changes with pg_class, which TRUNCATE, REFRESH and VACUUM FULL write too, and with the publications.
	Relations int64
}

// Schema is an opaque value that changes with DDL, and not with rows, truncations or refreshes.
func (c *Catalog) Schema() string {
	return strconv.FormatUint(uint64(c.version.Definitions+c.RelationDigest), 36)
}

// HasDDLSince reports whether something that can change the answer of a query was defined, changed or dropped since an
// earlier reading.
func (c *Catalog) HasDDLSince(earlier *Catalog) bool {
	if c.Schema() != earlier.Schema() {
		return true
	}
	// The digest misses a change that has been undone, such as a grant that was revoked again. The table's row in
	// pg_class shows it: it has a new writer. A rewrite or an ANALYZE that clears HasChildren gives it one too.
	return slices.ContainsFunc(c.Tables, func(table *Table) bool {
		was := earlier.byID[table.ID]
		return was != nil && table.Kind != kindMaterialized &&
			table.Writer != was.Writer && table.File == was.File && table.HasChildren == was.HasChildren
	})
}

// TruncatedSince lists the tables whose rows were all replaced since an earlier reading, with no trace in the log.
// Those are the materialized views that were refreshed, and the truncated partitions that are published as their root.
func (c *Catalog) TruncatedSince(earlier *Catalog) []*Table {
	return c.where(func(table *Table) bool {
		was := earlier.byID[table.ID]
		switch {
		case was == nil:
			return false
		case table.Kind == kindMaterialized:
			return table.Writer != was.Writer // REFRESH CONCURRENTLY keeps the file
		}
		return table.File != was.File && c.isPublishedAsRoot(table)
	})
}

// Ancestors lists the tables that a table is a partition or a child of.
func (t *Table) Ancestors() (names []Name) {
	for _, ancestor := range t.lineage[1:] {
		names = append(names, ancestor.Name)
	}
	return names
}

// PublishesAs reports whether the publication has not been altered since an earlier reading.
func (c *Catalog) PublishesAs(earlier *Catalog) bool {
	return c.Publication.Version == earlier.Publication.Version
}
