package rules

import (
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/readset"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// addListing takes a purge_on reads line, and returns the fall-back for tables that it brings with it.
func (l *List) addListing(rule invalidate.Rule) (invalidate.Rule, error) {
	listing := readset.Listing{Names: rule.Reads, Except: rule.Except}
	l.Listings = append(l.Listings, listing)
	rule.Tables = []string{anyTable}
	return rule, listing.Check()
}

// ReadersOf names the routes and gates that share the marks of their read sets with a member. It is empty if read
// sets do not purge the member. A member with a table rule of its own has marks of its own, since that rule keeps
// the fall-back from it.
func (l *List) ReadersOf(member *invalidate.Target) string {
	c := l.classOf[member]
	switch {
	case c == nil || l.Listings == nil:
		return ""
	case slices.ContainsFunc(member.Triggers, isTableRule):
		return digest(keys.Variant{}.With(c.Code, member.Code))
	}
	return c.readers()
}

func (c *class) readers() string { return strings.TrimPrefix(c.Code, "*") }

// fireReadSets takes the fall-back's place for each class that no other rule has served.
func (f *firing) fireReadSets() {
	for _, c := range f.list.classes {
		if f.isServed(&c.Target) {
			continue
		}
		purge := &invalidate.Purge{Marks: readset.Marks(c.readers(), f.Tags)}
		for _, member := range c.withTableRules {
			if !f.served[member] {
				purge.Marks = append(purge.Marks, readset.Marks(f.list.ReadersOf(member), f.Tags)...)
			}
		}
		f.list.spare(purge, c, nil)
		f.plan.Repeated(c.Again).Merge(purge)
		f.fired = append(f.fired, Fired{Rule: "read sets", Code: c.Code, Spared: f.servedIn(c)})
	}
}
