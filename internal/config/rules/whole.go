package rules

import "github.com/caddyrediscache/caddy-redis-cache/invalidate"

// PurgeOf purges some members whole. It goes through their classes where they have
// one, since a route's own mark is shared with the routes of the same code in other directives.
func (l *List) PurgeOf(members map[*invalidate.Target]bool) *invalidate.Purge {
	purge := new(invalidate.Purge)
	purged := map[*class]bool{}
	for member := range members {
		if c := l.classOf[member]; c != nil {
			purged[c] = true
		} else {
			purge.AddRoutes(member.Code)
		}
	}
	for c := range purged {
		purge.AddRoutes(c.Code)
		for _, member := range c.members {
			if !members[member] {
				purge.Spared = append(purge.Spared, c.Code+"/"+member.Code)
			}
		}
	}
	return purge
}

// AddAllForWrites purges all that any write could: each member, since a response may name any
// group, and the guard, which stands for the entries of this directive's other configs.
func (l *List) AddAllForWrites(purge *invalidate.Purge) {
	for _, member := range l.members {
		purge.AddRoutes(member.Code)
	}
	if l.classes != nil {
		purge.Marks = append(purge.Marks, l.guardMarks()...)
	}
}
