// Package invalidate turns writes and events into purges, and spells a purge
// for the channel that it is published on.
package invalidate

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
)

// Purge names what must not be served any more.
//
// All but keys are purged through marks. Each entry carries the marks of its
// route, its groups and its parts: the sets of params that a rule may bind.
type Purge struct {
	Keys   []string
	Groups []string
	Routes []string
	All    bool
	// Soft leaves the entries to serve stale_if_error and nothing else.
	Soft  bool
	Cause string
	// Spared are the carriers, as CLASS/NAME, that the marks of their class do not reach.
	Spared []string

	parts  []string // marks
	owners []string // the routes of the keys
	owned  int      // how many of the keys have a route in owners
}

const (
	routeMark = "route:"
	partMark  = "part:"
	groupMark = "group:"

	maxGroupBytes = 256
)

// GroupMark is the mark of a group. A group is the same whether or not its
// name is percent-encoded, since a template encodes values and a backend need not.
func GroupMark(group string) string {
	for len(group) <= 16*maxGroupBytes {
		plain, err := url.PathUnescape(group)
		if err != nil || plain == group {
			break
		}
		group = plain
	}
	if len(group) > maxGroupBytes {
		sum := sha256.Sum256([]byte(group))
		group = hex.EncodeToString(sum[:])
	}
	return groupMark + url.PathEscape(group)
}

// GroupMarks lists the marks of the purge's groups.
func (p *Purge) GroupMarks() (marks []string) {
	for _, group := range p.Groups {
		marks = append(marks, GroupMark(group))
	}
	return marks
}

// Marks lists all the marks that the purge changes.
func (p *Purge) Marks() []string {
	marks := append(p.GroupMarks(), p.parts...)
	for _, route := range p.Routes {
		marks = append(marks, routeMark+route)
	}
	return marks
}

// Size is the number of names in the purge.
func (p *Purge) Size() int {
	size := len(p.Keys) + len(p.Groups) + len(p.Routes) + len(p.parts)
	if p.All {
		size++
	}
	return size
}

// Merge adds what another purge names.
func (p *Purge) Merge(other *Purge) {
	p.Spared = distinct(slices.Concat(p.sparedDespite(other), other.sparedDespite(p)))
	p.Keys = append(p.Keys, other.Keys...)
	p.Groups = append(p.Groups, other.Groups...)
	p.Routes = append(p.Routes, other.Routes...)
	p.parts = append(p.parts, other.parts...)
	p.All = p.All || other.All
	p.owned += other.owned
	p.addOwners(other.owners...)
}

// sparedDespite lists the spared carriers that another purge does not reach either.
func (p *Purge) sparedDespite(other *Purge) []string {
	return slices.DeleteFunc(slices.Clone(p.Spared), func(carrier string) bool {
		class, _, _ := strings.Cut(carrier, "/")
		return other.touches(class) && !slices.Contains(other.Spared, carrier)
	})
}

func (p *Purge) touches(route string) bool {
	prefix := partMark + route + ":"
	return slices.Contains(p.Routes, route) ||
		slices.ContainsFunc(p.parts, func(part string) bool { return strings.HasPrefix(part, prefix) })
}

func (p *Purge) addKey(key, route string) {
	p.Keys = append(p.Keys, key)
	p.owned++
	p.addOwners(route)
}

func (p *Purge) addOwners(routes ...string) {
	for _, route := range routes {
		if !slices.Contains(p.owners, route) {
			p.owners = append(p.owners, route)
		}
	}
}

// Tidy drops the names that occur twice.
func (p *Purge) Tidy() {
	allOwned := p.owned == len(p.Keys)
	for _, names := range []*[]string{&p.Keys, &p.Groups, &p.Routes, &p.parts} {
		*names = distinct(*names)
	}
	p.owned = 0
	if allOwned {
		p.owned = len(p.Keys)
	}
}

func distinct(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Widen replaces the purge by a small one that covers it: whole routes, or
// everything if it names a group or a key whose route is not known.
func (p *Purge) Widen() {
	*p = Purge{
		Routes: distinct(slices.Concat(p.touchedRoutes(), p.owners)),
		All:    p.All || len(p.Groups) > 0 || p.owned != len(p.Keys),
		Soft:   p.Soft,
		Cause:  p.Cause,
		Spared: p.Spared,
	}
}

// touchedRoutes are purged whole or in part.
func (p *Purge) touchedRoutes() []string {
	routes := slices.Clone(p.Routes)
	for _, part := range p.parts {
		route, _, _ := strings.Cut(strings.TrimPrefix(part, partMark), ":")
		routes = append(routes, route)
	}
	return distinct(routes)
}
