package catalog

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// Findings compares the publication, the tables and their columns with what the rules need. Call ReadColumns first.
func (c *Catalog) Findings(needs Needs) []Finding {
	var found findings
	if !c.Publication.Exists {
		// Later cures assume that this one has run.
		c.Publication.AllTables = needs.All
		c.Publication.SendsGenerated = c.ChecksGenerated
		found.fatal("the publication "+c.Publication.Name+" does not exist", c.create(needs)...)
	}
	found = append(found, c.Holes(needs, math.MaxInt)...)
	c.checkPublication(needs, &found)
	for _, name := range needs.names() {
		for _, column := range slices.Compact(slices.Sorted(slices.Values(needs.Tables[name]))) {
			c.checkColumn(name, column, &found)
		}
	}
	for _, name := range needs.Harmless {
		if len(c.named(name)) == 0 {
			found.warn("harmless names " + name + ", but there is no such table" + c.hint(name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(needs.HarmlessColumns)) {
		c.checkHarmlessColumns(name, needs.HarmlessColumns[name], &found)
	}
	c.checkListings(needs, &found)
	return c.withoutHarm(found).withoutRepeats()
}

func (c *Catalog) checkPublication(needs Needs, found *findings) {
	publication := c.Publication
	if needs.All && !publication.AllTables {
		found.warn("the publication " + publication.Name + " is not FOR ALL TABLES, so routes under table * " +
			"will bypass the cache whenever a new table is not in it")
	}
	if c.ChecksGenerated && !publication.SendsGenerated {
		found.warn("the publication "+publication.Name+" leaves out generated columns, so UPDATE and DELETE fail "+
			"on a table that has one in its replica identity", c.publishGenerated())
	}
	if slices.ContainsFunc(c.Tables, c.isPublishedAsRoot) {
		found.warn("with publish_via_partition_root, the truncation of one partition is not in the log, "+
			"so a write that truncates one is not read back at once", c.publishAsPartitions())
	}
	// The SQL that creates a missing publication gives its tables an identity first.
	if !publication.Exists || !publication.needsIdentities() {
		return
	}
	for _, table := range c.Tables {
		if table.lacksIdentity() && publication.publisher(table) != nil {
			found.warn(table.String()+" is published without a replica identity, so UPDATE and DELETE on it fail",
				c.identify(table)...)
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
		if column.Generated != "" && (column.Generated != generatedStored || !c.Publication.SendsGenerated) {
			widens("a generated column is not in the log")
			continue
		}
		if publisher := c.Publication.publisher(table); publisher != nil && c.omits(publisher, columnName) {
			widens("the publication's column list lacks it", c.publishWhole(publisher)...)
		}
		if table.Identity != identityFull && !column.IsKey {
			widens("an update or a delete does not log its old value, as it is outside the replica identity",
				c.logOldValues(table)...)
		}
	}
}

// checkHarmlessColumns warns where a harmless column line spares no update.
func (c *Catalog) checkHarmlessColumns(name string, columns []string, found *findings) {
	for _, table := range c.named(name) {
		if table.Kind != kindTable {
			continue
		}
		for _, column := range columns {
			if _, exists := table.column(column); !exists {
				found.warn(fmt.Sprintf("harmless column names %s, but %s has no such column, and names are exact",
					column, table.Name))
			}
		}
		if table.Identity != identityFull {
			found.warn("each update of "+table.String()+" purges despite harmless column: without the old row, "+
				"the log does not show which columns have changed", c.logOldValues(table)...)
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

// omits reports whether the publication has a column list for a table, and the column is not in it.
func (c *Catalog) omits(table *Table, name string) bool {
	column, _ := table.column(name)
	listed := c.Publication.Tables[table.ID].Columns
	return listed != nil && !slices.Contains(listed, column.Number)
}
