package catalog

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestPublishersAreThoseThatTheServerLists(t *testing.T) {
	t.Parallel()
	db := rig.StartPostgres(t)
	db.SQL(t, `CREATE SCHEMA other; CREATE TABLE other.plain (n int); CREATE UNLOGGED TABLE other.scratch (n int);
		CREATE TABLE root (n int) PARTITION BY LIST (n);
		CREATE TABLE other.middle PARTITION OF root FOR VALUES IN (1, 2) PARTITION BY LIST (n);
		CREATE TABLE leaf PARTITION OF other.middle DEFAULT; CREATE TABLE rest PARTITION OF root DEFAULT;
		CREATE TABLE parent (n int); CREATE TABLE child () INHERITS (parent)`)
	lists := []string{
		"", "FOR ALL TABLES", "FOR TABLE root", "FOR TABLE other.middle, leaf", "FOR TABLE leaf, ONLY parent",
	}
	if isAtLeast(t, db, "15") {
		lists = append(lists, "FOR TABLES IN SCHEMA other", "FOR TABLES IN SCHEMA public, TABLE other.plain")
	}
	reader := connect(t, db.URL())
	var c *Catalog
	for _, list := range lists {
		for _, options := range []string{"", " WITH (publish_via_partition_root)"} {
			db.SQL(t, "DROP PUBLICATION IF EXISTS redis_cache; CREATE PUBLICATION redis_cache "+list+options)
			c = read(t, reader, c)
			var publishers []string
			for _, table := range c.Tables {
				if publisher := c.Publication.publisher(table); publisher != nil && table.Kind == kindTable {
					publishers = append(publishers, publisher.String())
				}
			}
			slices.Sort(publishers)
			want := db.SQL(t, "SELECT DISTINCT schemaname || '.' || tablename FROM pg_publication_tables ORDER BY 1")
			rig.WantSame(t, list+options, slices.Compact(publishers), strings.Fields(want))
		}
	}
}

func TestHolesOfTheFallBack(t *testing.T) {
	t.Parallel()
	c := &Catalog{
		Publications: []*Publication{{Name: publication, Exists: true, Tables: map[uint32]Listing{1: {}}}},
		Tables: []*Table{
			{ID: 1, Name: Name{"public", "products"}, Kind: kindTable, Identity: identityFull},
			{ID: 2, Name: Name{"public", "scratch"}, Kind: kindTable, Identity: identityFull, Unlogged: true},
			{ID: 3, Name: Name{"public", "remote"}, Kind: kindForeign},
			{ID: 4, Name: Name{"public", "forgotten"}, Kind: kindTable, Identity: identityFull},
			{ID: 5, Name: Name{"public", "totals"}, Kind: kindMaterialized},
			{ID: 6, Name: Name{"public", "cheap"}, Kind: "v"},
		},
	}
	c.link(publication)
	holes := []string{"scratch", "remote", "forgotten"}

	var needs Needs
	needs.AddFallBack(holes, nil)
	rig.WantSame(t, "while each is harmless", c.Unpublished(needs), nil)

	for i, name := range holes {
		needs := needs
		needs.AddFallBack(slices.Delete(slices.Clone(holes), i, i+1), holes)
		rig.WantSame(t, "with a directive that reads "+name, c.Unpublished(needs), []string{AnyTable})
		found := c.Holes(needs, math.MaxInt)
		rig.WantEqual(t, "findings", len(found), 1)
		rig.WantText(t, found[0].Text, "harmless table public."+name)
	}

	named := Needs{All: true, Exempt: holes[1:], Tables: map[string][]string{"scratch": nil, "totals": nil}}
	rig.WantSame(t, "where another route names the table", c.Unpublished(named), []string{"scratch", AnyTable})
	rig.WantEqual(t, "the first findings", len(c.Holes(Needs{All: true}, 2)), 2)
}
