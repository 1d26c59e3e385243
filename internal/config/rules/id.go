package rules

import (
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Most APIs call each resource's param "id". A rule for /reviews/:id outside the routes must not take the id of
// /products/:id for the same, or it would spare the other products. So it purges such a member whole.

const (
	idParam = "id"
	// maxOtherIDs is how many members one rule purges whole by their own marks. Past that it purges their whole class,
	// so that the cost of a write does not grow with the routes.
	maxOtherIDs = 64
)

// noteOtherID lists a member under each rule of its class that takes the id of another resource from its path.
func (c *class) noteOtherID(member Member) {
	for _, trigger := range c.Triggers {
		if _, binds := trigger.Sources()[idParam]; !binds || trigger.Bind[idParam] != "" {
			continue
		}
		ofRule, _ := trigger.Pattern().SegmentBefore(idParam)
		differs := func(pattern *keys.Pattern) bool {
			ofMember, found := pattern.SegmentBefore(idParam)
			return !found || !strings.EqualFold(ofMember, ofRule)
		}
		if member.Patterns == nil || slices.ContainsFunc(member.Patterns, differs) {
			c.otherIDs[trigger] = append(c.otherIDs[trigger], member.Target)
		}
	}
}

// purgeOtherIDs purges whole the members of a class whose id is not the rule's, unless their own rules have fired.
// The purge is of that class, or of the same class of a sibling.
func (f *firing) purgeOtherIDs(purge *invalidate.Purge, c, purged *class, trigger *invalidate.Trigger) {
	if len(c.otherIDs[trigger]) > maxOtherIDs {
		purge.AddRoutes(purged.Code)
		return
	}
	for _, member := range c.otherIDs[trigger] {
		if !f.served[member] {
			purge.AddRoutes(member.Code)
		}
	}
}

// HasOtherID reports whether a rule of a member's class purges it whole, because their ids are of different resources.
func (l *List) HasOtherID(member *invalidate.Target, trigger *invalidate.Trigger) bool {
	return slices.Contains(l.classOf[member].otherIDs[trigger], member)
}
