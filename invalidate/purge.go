// Package invalidate turns writes and events into purges, and spells a purge
// for the channel that it is published on.
package invalidate

import (
	"slices"
	"strings"
)

// Purge names what must not be served any more.
type Purge struct {
	Keys []string
	// Marks name entries by their route, by a group, or by some of their params.
	Marks []Mark
	All   bool
	// Soft leaves the entries to serve stale_if_error and nothing else.
	Soft  bool
	Cause string
	// TableFallBack says that the fall-back for tables has fired. A write that is open meanwhile repeats the purge.
	TableFallBack bool
	// Spared are the carriers, as CLASS/NAME, that the marks of their class do not reach.
	Spared []string
	// Credentials says that each of the Keys is that of a set of credentials, and stands for their private entries.
	// Such a purge names nothing else, is never merged with others, and never widens.
	Credentials bool

	keyRoutes  []string // the routes of the keys, to which they can widen
	routedKeys int      // how many of the keys have their route in keyRoutes
}

// AddGroups adds groups by their names.
func (p *Purge) AddGroups(names ...string) { p.Marks = append(p.Marks, GroupMarks(names...)...) }

// AddRoutes adds whole routes by their codes.
func (p *Purge) AddRoutes(codes ...string) { p.Marks = append(p.Marks, RouteMarks(codes...)...) }

// Groups lists the names of the purge's groups, as they were written.
func (p *Purge) Groups() (names []string) {
	for _, mark := range p.Marks {
		if mark.Kind == OfGroup {
			names = append(names, mark.Name)
		}
	}
	return names
}

// Routes lists the codes of the routes that are purged whole.
func (p *Purge) Routes() (codes []string) {
	for _, mark := range p.Marks {
		if mark.Kind == OfRoute {
			codes = append(codes, mark.Route)
		}
	}
	return codes
}

// Size is the number of names in the purge.
func (p *Purge) Size() int {
	size := len(p.Keys) + len(p.Marks)
	if p.All {
		size++
	}
	return size
}

// Covers reports whether the purge names an entry with this key and these marks.
func (p *Purge) Covers(key string, marks ...[]string) bool {
	if p.All || slices.Contains(p.Keys, key) {
		return true
	}
	return slices.ContainsFunc(marks, func(list []string) bool { return slices.ContainsFunc(list, p.coversMark) })
}

func (p *Purge) coversMark(carried string) bool {
	mark, carrier := ParseMark(carried)
	if mark.Kind == OfSpelling {
		return slices.Contains(p.Keys, mark.Name)
	}
	return !p.Spares(carrier) && slices.ContainsFunc(p.Marks, func(m Mark) bool { return m.spelled == mark.spelled })
}

// Spares reports whether the purge's shared marks leave a carrier's entries alone.
func (p *Purge) Spares(carrier string) bool {
	return carrier != "" && slices.Contains(p.Spared, carrier)
}

// Merge adds what another purge names.
func (p *Purge) Merge(other *Purge) {
	p.Spared = distinct(slices.Concat(p.sparedDespite(other), other.sparedDespite(p)))
	p.Keys = append(p.Keys, other.Keys...)
	p.Marks = append(p.Marks, other.Marks...)
	p.All = p.All || other.All
	p.TableFallBack = p.TableFallBack || other.TableFallBack
	p.routedKeys += other.routedKeys
	p.addKeyRoutes(other.keyRoutes...)
}

// sparedDespite lists the spared carriers that another purge does not reach either.
func (p *Purge) sparedDespite(other *Purge) []string {
	return slices.DeleteFunc(slices.Clone(p.Spared), func(carrier string) bool {
		class, _, _ := strings.Cut(carrier, "/")
		return !other.Spares(carrier) && slices.ContainsFunc(other.Marks, func(m Mark) bool { return m.Route == class })
	})
}

func (p *Purge) addKey(key, route string) {
	p.Keys = append(p.Keys, key)
	p.routedKeys++
	p.addKeyRoutes(route)
}

func (p *Purge) addKeyRoutes(routes ...string) {
	for _, route := range routes {
		if !slices.Contains(p.keyRoutes, route) {
			p.keyRoutes = append(p.keyRoutes, route)
		}
	}
}

// touchedRoutes lists the routes that marks purge whole or in part.
func (p *Purge) touchedRoutes() (codes []string) {
	for _, mark := range p.Marks {
		if mark.Route != "" {
			codes = append(codes, mark.Route)
		}
	}
	return distinct(codes)
}

func distinct(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
