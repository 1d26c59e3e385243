package catalog

import (
	"fmt"
	"slices"
)

// The statements here first give a replica identity to each table that they publish, since without one the
// application's own UPDATE and DELETE would fail.

// identify gives each of the tables a replica identity that the publication can send.
func (c *Catalog) identify(tables ...*Table) (sql []string) {
	for _, table := range tables {
		switch {
		case !table.lacksIdentity():
			sql = append(sql, c.publishGeneratedOf(table)...)
		case table.HasVirtual && table.HasPrimaryKey:
			sql = append(sql, c.publishGeneratedOf(table)...)
			sql = append(sql, "ALTER TABLE "+table.quoted()+" REPLICA IDENTITY DEFAULT;")
		default:
			sql = append(sql, c.logOldValues(table)...)
		}
	}
	return sql
}

const noFullIdentity = "; there is no SQL for this yet, as a full replica identity would make UPDATE fail on %s, " +
	"which %s: give it a primary key, or a unique index on the columns that rules read and REPLICA IDENTITY USING INDEX"

// withoutHarm removes a finding's SQL if it sets a full replica identity that would make UPDATE fail on that table.
func (c *Catalog) withoutHarm(found findings) findings {
	for _, table := range c.Tables {
		obstacle := c.obstacleToFullIdentity(table)
		if obstacle == "" {
			continue
		}
		for i := range found {
			if slices.Contains(found[i].SQL, LogWholeRows(table.Name)) {
				found[i].SQL = nil
				found[i].Text += fmt.Sprintf(noFullIdentity, table.Name, obstacle)
			}
		}
	}
	return found
}

func (c *Catalog) obstacleToFullIdentity(table *Table) string {
	if table.HasVirtual {
		return "has a virtual generated column"
	}
	for _, other := range c.Publications {
		if other == c.Publication || !other.needsIdentities() {
			continue
		}
		if slices.ContainsFunc(table.lineage, other.hasColumnList) {
			return "has a column list in another publication"
		}
		if table.HasStored && !other.SendsGenerated && other.publisher(table) != nil {
			return "has a generated column that another publication leaves out"
		}
	}
	return ""
}

func (c *Catalog) alter(action string) string {
	return "ALTER PUBLICATION " + quote(c.Publication.Name) + " " + action + ";"
}

// create makes the publication. Under table * it has all tables, and otherwise those that the rules name.
func (c *Catalog) create(needs Needs) []string {
	statement := "CREATE PUBLICATION " + quote(c.Publication.Name)
	end := ";"
	if c.ChecksGenerated {
		end = " WITH (" + sendGenerated + ");"
	}
	if needs.All {
		logged := c.where(func(table *Table) bool { return !table.Unlogged })
		return append(c.identify(logged...), statement+" FOR ALL TABLES"+end)
	}
	names := needs.names()
	parts := c.where(func(table *Table) bool { return table.isPartOf(names...) })
	separator := " FOR TABLE "
	for _, table := range parts {
		isPublishable := table.Kind == kindPartitioned || table.Kind == kindTable && !table.Unlogged
		if isPublishable && slices.ContainsFunc(names, table.Is) {
			statement += separator + table.quoted()
			separator = ", "
		}
	}
	return append(c.identify(parts...), statement+end)
}

// publish brings one table into the log and the publication. A partition comes with its root, so that the
// partitions of the future do too.
func (c *Catalog) publish(table *Table) []string {
	sql := c.identify(table)
	if table.Unlogged {
		sql = append(sql, "ALTER TABLE "+table.quoted()+" SET LOGGED;")
	}
	if c.Publication.AllTables {
		return sql
	}
	root := table
	for _, ancestor := range table.lineage {
		if ancestor.Kind == kindPartitioned && !table.Unlogged {
			root = ancestor
		}
	}
	if root != table {
		sql = append(sql, c.identify(c.partsOf(root)...)...)
	}
	return append(sql, c.alter("ADD TABLE ONLY "+root.quoted()))
}

// publishWhole takes a row filter or a column list off a table.
func (c *Catalog) publishWhole(table *Table) []string {
	return []string{"BEGIN; " + c.alter("DROP TABLE ONLY "+table.quoted()) + " " +
		c.alter("ADD TABLE ONLY "+table.quoted()) + " COMMIT;"}
}

// publishEachOperation makes the publication send updates, deletions and truncations too. It first removes row filters
// and column lists, because once updates are published, one that disagrees with the replica identity makes them fail.
func (c *Catalog) publishEachOperation() []string {
	published := c.where(func(table *Table) bool { return c.Publication.publisher(table) != nil })
	sql := c.identify(published...)
	for _, table := range published {
		if c.Publication.Tables[table.ID].Filtered || c.Publication.hasColumnList(table) {
			sql = append(sql, c.publishWhole(table)...)
		}
	}
	return append(sql, c.alter("SET (publish = 'insert, update, delete, truncate')"))
}

func (c *Catalog) publishAsPartitions() string {
	return c.alter("SET (publish_via_partition_root = false)")
}

const sendGenerated = "publish_generated_columns = stored"

func (c *Catalog) publishGenerated() string { return c.alter("SET (" + sendGenerated + ")") }

// publishGeneratedOf makes the publication send generated columns, if the table has one and it does not yet.
func (c *Catalog) publishGeneratedOf(table *Table) []string {
	if !table.HasStored || c.Publication.SendsGenerated {
		return nil
	}
	return []string{c.publishGenerated()}
}

// logOldValues makes a table's whole row its replica identity. It first removes the table's column list, because
// PostgreSQL refuses to update a table that has both.
func (c *Catalog) logOldValues(table *Table) []string {
	sql := c.publishGeneratedOf(table)
	if publisher := c.Publication.publisher(table); publisher != nil && c.Publication.hasColumnList(publisher) {
		sql = append(sql, c.publishWhole(publisher)...)
	}
	return append(sql, LogWholeRows(table.Name))
}

func (c *Catalog) partsOf(root *Table) []*Table {
	return c.where(func(table *Table) bool { return slices.Contains(table.lineage, root) })
}
