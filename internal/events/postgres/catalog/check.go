package catalog

import (
	"fmt"
	"slices"
)

// Findings compares the publication, the tables and their columns with what the rules need. Call ReadColumns first.
func (c *Catalog) Findings(needs Needs) []Finding {
	var found findings
	if !c.Publication.Exists {
		c.Publication.AllTables = needs.All // later cures assume that this one has run
		text := "the publication " + c.Publication.Name + " does not exist"
		if needs.All {
			text += "; once it does, each new table needs a primary key or a replica identity to be updated"
		}
		found.fatal(text, c.create(needs)...)
	}
	found = append(found, c.Coverage(needs)...)
	c.checkPublication(needs, &found)
	for _, name := range needs.names() {
		for _, column := range slices.Compact(slices.Sorted(slices.Values(needs.Tables[name]))) {
			c.checkColumn(name, column, &found)
		}
	}
	for _, name := range slices.Concat(needs.Harmless, needs.HarmlessUpdates) {
		if len(c.named(name)) == 0 {
			found.warn("harmless names " + name + ", but there is no such table" + c.hint(name))
		}
	}
	return c.withoutHarm(found).withoutRepeats()
}

func (c *Catalog) checkPublication(needs Needs, found *findings) {
	publication := c.Publication
	if needs.All && !publication.AllTables {
		found.warn("the publication " + publication.Name + " is not FOR ALL TABLES, so table * may miss a new table")
	}
	if slices.Contains(publication.Omits, "update") && slices.Contains(publication.Omits, "delete") {
		return
	}
	for _, table := range c.Tables {
		if table.lacksIdentity() && !table.Unlogged && c.publisher(table) != nil {
			found.warn(table.String()+" is published without a replica identity, so UPDATE and DELETE on it fail",
				c.logOldValues(table)...)
		}
	}
}

// checkColumn warns where the log will lack the value of {row.COLUMN}, which makes a rule purge more.
func (c *Catalog) checkColumn(name, columnName string, found *findings) {
	for _, table := range c.named(name) {
		if table.Kind != kindTable {
			continue
		}
		widens := func(why string, sql ...string) {
			found.warn(fmt.Sprintf("{row.%s} of %s purges as for any value: %s", columnName, table.Name, why), sql...)
		}
		column, exists := table.column(columnName)
		if !exists {
			widens("the table has no such column, and names are exact")
			continue
		}
		if column.Generated {
			widens("a generated column is not in the log")
			continue
		}
		if publisher := c.publisher(table); publisher != nil && publisher.omits(columnName) {
			widens("the publication's column list lacks it", c.publishWhole(publisher)...)
		}
		if table.Identity != identityFull && !column.IsKey {
			widens("an update or a delete does not log its old value, as it is outside the replica identity",
				c.logOldValues(table)...)
		}
	}
}

func (t *Table) column(name string) (Column, bool) {
	for _, column := range t.columns {
		if column.Name == name {
			return column, true
		}
	}
	return Column{}, false
}

func (t *Table) omits(name string) bool {
	column, _ := t.column(name)
	return t.ColumnList && column.Omitted
}
