package catalog

import "slices"

// Publication is a list of tables whose changes the server sends to a reader of its log.
type Publication struct {
	Name   string
	Exists bool
	// Version changes with each ALTER PUBLICATION.
	Version string

	// AllTables, Schemas and Tables are the three ways in which a publication names tables.
	AllTables bool
	Schemas   []string
	Tables    map[uint32]Listing

	// Omits are the operations that it does not publish.
	Omits []string
	// ViaRoot says that a partition's changes carry the name of its root.
	ViaRoot bool
	// SendsGenerated says that it publishes stored generated columns.
	SendsGenerated bool
}

// Listing says how much a publication sends of a table that it names.
type Listing struct {
	// Filtered says that it sends only some rows.
	Filtered bool
	// Columns are the numbers of the columns that it sends, or nil for all.
	Columns []int
}

// publisher is the table under whose name the publication sends a table's changes, or nil if it sends none.
func (p *Publication) publisher(table *Table) (publisher *Table) {
	if table.Unlogged {
		return nil
	}
	for _, member := range table.lineage {
		includesTable := member == table || member.Kind == kindPartitioned // a parent by inheritance does not
		if _, isListed := p.Tables[member.ID]; includesTable && (isListed || p.hasSchemaOf(member)) {
			publisher = member
		}
	}
	if publisher != nil && !p.ViaRoot {
		return table
	}
	return publisher
}

func (p *Publication) hasSchemaOf(table *Table) bool {
	return p.AllTables || slices.Contains(p.Schemas, table.Schema)
}

// filters reports whether only some of a table's rows are sent. A published schema overrides its tables' row filters.
func (p *Publication) filters(table *Table) bool {
	return p.Tables[table.ID].Filtered && !p.hasSchemaOf(table)
}

func (p *Publication) hasColumnList(table *Table) bool { return p.Tables[table.ID].Columns != nil }

// needsIdentities reports whether it publishes an operation that fails on a table without a replica identity.
func (p *Publication) needsIdentities() bool {
	return !slices.Contains(p.Omits, "update") || !slices.Contains(p.Omits, "delete")
}

// isPublishedAsRoot reports whether a table is a partition whose changes carry the name of an ancestor.
func (c *Catalog) isPublishedAsRoot(table *Table) bool {
	publisher := c.Publication.publisher(table)
	return publisher != nil && publisher != table
}
