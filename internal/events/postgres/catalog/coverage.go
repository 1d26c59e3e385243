package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// hole is a reason why some changes do not reach the feed.
type hole struct {
	why string
	// cure makes the statements that close the hole. It is slow on a large catalog, so only a finding calls it.
	cure func() []string
}

const fallBackBypasses = "routes under table * bypass the cache: %s. Make it a logged table that is fully published, " +
	"or if no cached response reads it, add the line: harmless table %s"

func noCure() []string { return nil }

// Unpublished lists the names in the rules for which the feed misses changes. AnyTable may be one.
func (c *Catalog) Unpublished(needs Needs) []string {
	names := slices.DeleteFunc(needs.names(), func(name string) bool { return len(c.holesOfRule(name)) == 0 })
	if slices.ContainsFunc(c.Tables, func(table *Table) bool { return len(c.holesOfFallBack(table, needs)) > 0 }) {
		names = append(names, AnyTable)
	}
	return names
}

func (n Needs) names() []string { return slices.Sorted(maps.Keys(n.Tables)) }

// Holes is the first findings about changes that a rule needs and the feed misses. Each makes some routes bypass.
func (c *Catalog) Holes(needs Needs, most int) []Finding {
	var found findings
	add := func(text string, cure func() []string) {
		if len(found) < most {
			found.fatal(text, cure()...)
		}
	}
	for _, name := range needs.names() {
		for _, hole := range c.holesOfRule(name) {
			add("routes with a rule for the table "+name+" bypass the cache: "+hole.why, hole.cure)
		}
	}
	for _, table := range c.Tables {
		for _, hole := range c.holesOfFallBack(table, needs) {
			add(fmt.Sprintf(fallBackBypasses, hole.why, table.Name), hole.cure)
		}
	}
	return c.withoutHarm(found)
}

// holesOfFallBack lists why table * would miss changes to a table.
func (c *Catalog) holesOfFallBack(table *Table, needs Needs) []hole {
	holdsRows := table.Kind == kindTable || table.Kind == kindForeign
	if !needs.All || !holdsRows || table.isPartOf(needs.Exempt...) {
		return nil
	}
	return c.holesOfTable(table, table.isPartOf(needs.ExemptUpdates...))
}

func (c *Catalog) holesOfRule(name string) (holes []hole) {
	tables := c.named(name)
	if len(tables) == 0 {
		return []hole{{"there is no such table" + c.hint(name), noCure}}
	}
	for _, table := range tables {
		holes = append(holes, c.holesOfTable(table, false)...)
		if publisher := c.Publication.publisher(table); publisher != nil && !publisher.isPartOf(name) {
			holes = append(holes, hole{
				why:  fmt.Sprintf("the changes to %s are published as those of %s", table.Name, publisher.Name),
				cure: func() []string { return []string{c.publishAsPartitions()} },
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
	add := func(why string, cure func() []string) { holes = append(holes, hole{table.String() + " " + why, cure}) }
	switch table.Kind {
	case kindTable:
	case kindPartitioned:
		return nil // its partitions hold the rows
	case kindMaterialized:
		return nil // only a refresh changes it, and the catalog shows that
	case kindForeign:
		add("is a foreign table, whose changes are not in this server's log", noCure)
		return holes
	default:
		add("is a view, which is not in the log: name the tables that it reads", noCure)
		return holes
	}

	publisher := c.Publication.publisher(table)
	publish := func() []string { return c.publish(table) }
	switch {
	case table.Unlogged:
		add("is unlogged", publish)
	case !c.Publication.Exists: // one finding says that for all tables
	case publisher == nil:
		add("is not in the publication "+c.Publication.Name, publish)
	case c.Publication.filters(publisher):
		add("is published with a row filter", func() []string { return c.publishWhole(publisher) })
	}
	omitted := slices.DeleteFunc(slices.Clone(c.Publication.Omits), func(operation string) bool {
		return sparesUpdates && operation == "update"
	})
	if len(omitted) > 0 {
		add("is published without "+strings.Join(omitted, ", "), c.publishEachOperation)
	}
	return holes
}
