package rules

import (
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// wholeRule is a fall-back that binds nothing, and so purges its target whole.
var wholeRule, _ = new(invalidate.Target).AddRule(invalidate.Rule{Methods: []string{"ANY"}}) // a fixed rule compiles

// isAnyFallBack reports whether a rule is the fall-back for writes or that for tables.
func isAnyFallBack(trigger *invalidate.Trigger) bool {
	return IsFallBack(trigger) || isAnyTable(trigger)
}

// TakesFallBack reports whether a member has a fall-back for writes or for tables, of its own or from outside.
func (l *List) TakesFallBack(member *invalidate.Target) bool {
	class := l.ClassOf(member)
	return slices.ContainsFunc(member.Triggers, isAnyFallBack) ||
		class != nil && slices.ContainsFunc(class.Triggers, isAnyFallBack)
}

// AddAllForFallBacks purges whole each member that takes a fall-back.
func (l *List) AddAllForFallBacks(plan invalidate.Plan) { l.addAll(plan, isAnyFallBack) }

// indexWriteFallBacks lists the members and classes with a fall-back for writes, each under a rule that binds nothing.
func (l *List) indexWriteFallBacks() {
	l.writeFallBacks = &Matches{list: l}
	for _, target := range l.ruleHolders() {
		if slices.ContainsFunc(target.Triggers, IsFallBack) {
			l.writeFallBacks.ownFallBack = append(l.writeFallBacks.ownFallBack, matchOf(wholeRule, target))
		}
	}
}

// HasWriteFallBack reports whether some member takes a fall-back for writes.
func (l *List) HasWriteFallBack() bool { return l.writeFallBacks.ownFallBack != nil }

// FireWriteFallBacks purges whole each member that takes a fall-back for writes, for a write of which nothing is known.
func (l *List) FireWriteFallBacks(plan invalidate.Plan) []Fired {
	return l.writeFallBacks.Fire(plan, Cause{Request: new(keys.Request)})
}
