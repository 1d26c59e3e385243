package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// hole is a reason why some changes do not reach the feed, with the statements that close it.
type hole struct {
	why string
	sql []string
}

// PublishesAs reports whether the publication has not been altered since an earlier reading.
func (c *Catalog) PublishesAs(earlier *Catalog) bool {
	return c.Publication.Version == earlier.Publication.Version
}

// RenamesParentsOf reports whether a schema, or a table with partitions or children, has been renamed since an
// earlier reading. The log does not describe the tables in it anew.
func (c *Catalog) RenamesParentsOf(earlier *Catalog) bool {
	for _, table := range c.Tables {
		if was := earlier.byID[table.ID]; was != nil && was.Schema != table.Schema {
			return true
		}
		for _, parent := range c.lineage(table)[1:] {
			if was := earlier.byID[parent.ID]; was != nil && was.Name != parent.Name {
				return true
			}
		}
	}
	return false
}

// Unpublished lists the names in the rules for which the feed misses changes.
func (c *Catalog) Unpublished(needs Needs) []string {
	return slices.DeleteFunc(needs.names(), func(name string) bool { return len(c.holesOfRule(name)) == 0 })
}

func (n Needs) names() []string { return slices.Sorted(maps.Keys(n.Tables)) }

// Coverage is the findings about changes that a rule needs and the feed misses.
func (c *Catalog) Coverage(needs Needs) []Finding {
	var found findings
	for _, name := range needs.names() {
		for _, hole := range c.holesOfRule(name) {
			found.fatal("routes with a rule for the table "+name+" bypass the cache: "+hole.why, hole.sql...)
		}
	}
	for _, table := range c.underFallBack(needs) {
		for _, hole := range c.holesOfTable(table, c.isPartOf(table, needs.HarmlessUpdates...)) {
			found.warn("table * misses changes: "+hole.why, hole.sql...)
		}
	}
	hasRoots := slices.ContainsFunc(c.Tables, func(t *Table) bool { return t.Listed && t.Kind == kindPartitioned })
	if c.Publication.ViaRoot && hasRoots {
		found.warn("with publish_via_partition_root, the truncation of one partition is not in the log",
			c.publishAsPartitions())
	}
	return c.withoutHarm(found)
}

// underFallBack lists the tables that only table * needs.
func (c *Catalog) underFallBack(needs Needs) []*Table {
	if !needs.All {
		return nil
	}
	exempt := slices.Concat(needs.Harmless, needs.names())
	return c.where(func(table *Table) bool {
		holdsRows := table.Kind == kindTable || table.Kind == kindForeign
		return holdsRows && !c.isPartOf(table, exempt...)
	})
}

func (c *Catalog) holesOfRule(name string) (holes []hole) {
	tables := c.named(name)
	if len(tables) == 0 {
		return []hole{{why: "there is no such table" + c.hint(name)}}
	}
	for _, table := range tables {
		holes = append(holes, c.holesOfTable(table, false)...)
		if publisher := c.publisher(table); publisher != nil && !c.isPartOf(publisher, name) {
			holes = append(holes, hole{
				why: fmt.Sprintf("the changes to %s are published as those of %s", table.Name, publisher.Name),
				sql: []string{c.publishAsPartitions()},
			})
		}
	}
	return holes
}

// hint names a table that differs from a name in letter case alone.
func (c *Catalog) hint(name string) string {
	for _, table := range c.Tables {
		if strings.EqualFold(name, table.Name.Name) || strings.EqualFold(name, table.String()) {
			return "; names are exact, and the catalog has " + table.String()
		}
	}
	return ""
}

func (c *Catalog) holesOfTable(table *Table, sparesUpdates bool) (holes []hole) {
	add := func(why string, sql ...string) { holes = append(holes, hole{table.String() + " " + why, sql}) }
	switch table.Kind {
	case kindTable:
	case kindPartitioned:
		return nil // its partitions hold the rows
	case kindForeign:
		add("is a foreign table, whose changes are not in this server's log")
		return holes
	default:
		add("is a view, which is not in the log: name the tables that it reads")
		return holes
	}

	publisher := c.publisher(table)
	switch {
	case table.Unlogged:
		add("is unlogged", c.publish(table)...)
	case !c.Publication.Exists: // one finding says that for all tables
	case publisher == nil:
		add("is not in the publication "+c.Publication.Name, c.publish(table)...)
	case publisher.Filtered:
		add("is published with a row filter", c.publishWhole(publisher)...)
	}
	omitted := slices.DeleteFunc(slices.Clone(c.Publication.Omits), func(operation string) bool {
		return sparesUpdates && operation == "update"
	})
	if len(omitted) > 0 {
		add("is published without "+strings.Join(omitted, ", "), c.publishEachOperation()...)
	}
	return holes
}
