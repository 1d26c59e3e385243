package rules

import (
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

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
