package catalog

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestAHarmlessColumnNeedsTheOldRow(t *testing.T) {
	t.Parallel()
	people := &Table{ID: 1, Name: Name{"public", "people"}, Kind: kindTable, Identity: identityDefault}
	people.HasPrimaryKey = true
	people.columns = []Column{{Name: "seen"}}
	c := &Catalog{
		Publications: []*Publication{{Name: publication, Exists: true, AllTables: true}},
		Tables:       []*Table{people},
	}
	c.link(publication)
	findingsFor := func(column string) []Finding {
		return c.Findings(Needs{All: true, HarmlessColumns: map[string][]string{"people": {column}}})
	}

	found := findingsFor("seen")
	rig.WantEqual(t, "findings", len(found), 1)
	rig.WantSame(t, "the cure", found[0].SQL, []string{LogWholeRows(people.Name)})

	people.Identity = identityFull
	rig.WantEqual(t, "findings after the cure", len(findingsFor("seen")), 0)
	rig.WantText(t, findingsFor("Seen")[0].Text, "no such column")
}

func TestNoTableIsCalledPublishedWithoutAPublication(t *testing.T) {
	t.Parallel()
	visits := &Table{ID: 1, Name: Name{"public", "visits"}, Kind: kindTable, Identity: identityDefault}
	c := &Catalog{Tables: []*Table{visits}}
	c.link(publication)

	found := c.Findings(Needs{All: true})
	rig.WantEqual(t, "findings", len(found), 1)
	rig.WantSame(t, "the cure", found[0].SQL, []string{
		LogWholeRows(visits.Name),
		`CREATE PUBLICATION "redis_cache" FOR ALL TABLES;`,
	})
}
