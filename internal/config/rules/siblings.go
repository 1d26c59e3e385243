package rules

import (
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// AddSibling makes the rules from outside also purge the entries of the same directive at another address of its site.
// Both must have been identified. Keys and the routes' own marks need no help, since they are the same in both.
func (l *List) AddSibling(sibling *List) {
	isSame := func(other *List) bool { return other.guard.Code == sibling.guard.Code }
	if !isSame(l) && !slices.ContainsFunc(l.siblings, isSame) {
		l.siblings = append(l.siblings, sibling)
	}
}

// fireForSiblings repeats a class's rule for the same class of each sibling.
func (f *firing) fireForSiblings(match invalidate.Match, c *class, spared []string) {
	for _, sibling := range f.list.siblings {
		theirs := sibling.classes[slices.Index(f.list.classes, c)]
		match.Target = &theirs.Target
		plan := invalidate.Plan{}
		plan.Fire(match, f.Request, f.SessionAfter, f.Stranger)
		purge := plan.Repeated(c.Again)
		f.purgeOtherIDs(purge, c, theirs, match.Trigger)
		sibling.spare(purge, theirs, spared)
		f.plan.Repeated(c.Again).Merge(purge)
	}
}

// guardMarks stand for all entries that take rules from outside, at each address of the site.
func (l *List) guardMarks() []invalidate.Mark {
	marks := invalidate.RouteMarks(l.guard.Code)
	for _, sibling := range l.siblings {
		marks = append(marks, invalidate.RouteMark(sibling.guard.Code))
	}
	return marks
}
