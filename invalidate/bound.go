package invalidate

import "slices"

// Tidy sorts the names, and drops those that occur twice.
func (p *Purge) Tidy() {
	allRouted := p.routedKeys == len(p.Keys)
	p.Keys = distinct(p.Keys)
	p.routedKeys = 0
	if allRouted {
		p.routedKeys = len(p.Keys)
	}
	sorted := slices.Clone(p.Marks)
	slices.SortFunc(sorted, compareMarks)
	p.Marks = slices.CompactFunc(sorted, func(a, b Mark) bool { return compareMarks(a, b) == 0 })
}

// Bound tidies the purge. If it still has more names than the limit, Bound replaces them by fewer that cover them:
// first groups by the wider groups that they are Within, and then all names by whole routes.
// A group, or a key whose route is not known, can then only widen to everything.
func (p *Purge) Bound(limit int) {
	p.Tidy()
	if p.Size() > limit {
		*p = *p.Widened(func(string) bool { return true })
	}
	if p.Size() > limit {
		p.widenToRoutes()
	}
}

// Collect is Merge for a purge that gathers many others. It calls Bound only
// once the purge has twice the limit, so that few merges pay for sorting.
func (p *Purge) Collect(other *Purge, limit int) {
	p.Merge(other)
	if p.Size() > 2*limit {
		p.Bound(limit)
	}
}

// maxRows is how many groups of a bulk change are purged one by one. More would crowd out of the group log, and out of
// each node's record of purges, what the other entries need in order to go on hitting.
const maxRows = 10_000

// WithFewRows is the purge, or if that is very large, a copy with the wider groups in place of those Within them.
func (p *Purge) WithFewRows() *Purge {
	if len(p.Marks) <= maxRows {
		return p
	}
	return p.Widened(func(string) bool { return true })
}

// Widened is a copy of the purge, in which each chosen group takes the place of those that are Within it.
func (p *Purge) Widened(chosen func(group string) bool) *Purge {
	widened := *p
	widened.Marks = slices.Clone(p.Marks)
	for i, mark := range p.Marks {
		if mark.within != "" && chosen(mark.within) {
			widened.Marks[i] = GroupMark(mark.within)
		}
	}
	widened.Tidy()
	return &widened
}

func (p *Purge) widenToRoutes() {
	crossesRoutes := slices.ContainsFunc(p.Marks, func(m Mark) bool { return m.Route == "" })
	*p = Purge{
		Marks:  RouteMarks(distinct(slices.Concat(p.touchedRoutes(), p.keyRoutes))...),
		All:    p.All || crossesRoutes || p.routedKeys != len(p.Keys),
		Soft:   p.Soft,
		Cause:  p.Cause,
		Spared: p.Spared,

		TableFallBack: p.TableFallBack,
	}
}
