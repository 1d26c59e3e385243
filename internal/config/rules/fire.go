package rules

import (
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/readset"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Cause is the write or event that rules read their values from.
type Cause struct {
	Request *keys.Request
	// SessionAfter is the session as the write has left it.
	SessionAfter *keys.Document
	// Stranger says that the write had no credentials and has not succeeded. It must not flush the cache.
	Stranger bool
	// Ahead says that the write is still to be sent on. Each fenced member with a
	// table rule then counts whole, unless another of its rules says more.
	Ahead bool
	// Tags are what a change to a table has touched. They are needed only for Matches.ByReadSets.
	Tags []readset.Tag
}

// Fired is a rule that has purged a member, or a class less some of its members.
type Fired struct {
	// Rule is as it is written, without its bindings.
	Rule     string
	FallBack bool
	Code     string
	Spared   []string
}

// firing is one run of Fire.
type firing struct {
	*Matches
	Cause
	plan  invalidate.Plan
	fired []Fired
	// served are the members and classes whose rule has fired, so that they take no later kind.
	served map[*invalidate.Target]bool
}

// Fire adds the purges to a plan. For each member, its own rules fire; if none
// does, those from outside; if none of those, its own fall-back or else the directive's.
func (m *Matches) Fire(plan invalidate.Plan, cause Cause) []Fired {
	f := &firing{Matches: m, Cause: cause, plan: plan, served: map[*invalidate.Target]bool{}}
	f.fireAll(m.own)
	f.fireAll(f.unreplaced())
	f.fireAll(m.outside)
	if !cause.Stranger {
		f.fireAll(m.ownFallBack)
		f.fireAll(m.outsideFallBack)
	}
	if m.ByReadSets {
		f.fireReadSets()
	}
	if cause.Ahead {
		f.fireAll(m.byTables)
	}
	return f.fired
}

// unreplaced lists the implied purges that gave way to rules which have then not fired.
func (f *firing) unreplaced() (implied []invalidate.Match) {
	for _, match := range f.own {
		target := match.Target
		isImplied := func(m invalidate.Match) bool { return m.Trigger == target.OwnPath() }
		listed := slices.ContainsFunc(f.own, isImplied) || slices.ContainsFunc(implied, isImplied)
		if f.url != nil && !f.served[target] && !listed {
			implied = target.OnOwnPath(f.url, implied)
		}
	}
	return implied
}

// fireAll fires rules of one kind, none of which silences another.
func (f *firing) fireAll(matches []invalidate.Match) {
	var served []*invalidate.Target
	for _, match := range matches {
		if !f.isServed(match.Target) && f.fire(match) && f.silences(match) {
			served = append(served, match.Target)
		}
	}
	for _, target := range served {
		f.served[target] = true
	}
}

func (f *firing) isServed(target *invalidate.Target) bool {
	c := f.list.classOf[target]
	if c == nil {
		return f.served[target]
	}
	return f.served[target] || f.served[&c.Target] || c.alone && f.served[c.members[0]]
}

func (f *firing) fire(match invalidate.Match) bool {
	target := match.Target
	plan := invalidate.Plan{}
	if !plan.Fire(match, f.Request, f.SessionAfter, f.Stranger) {
		return false
	}
	purge := plan.Repeated(target.Again)
	fired := Fired{Rule: nameOf(match), Code: target.Code}
	fired.FallBack = isAnyFallBack(match.Trigger)
	purge.TableFallBack = isAnyTable(match.Trigger)
	if c := f.list.classOf[target]; c != nil && target == &c.Target {
		f.purgeOtherIDs(purge, c, c, match.Trigger)
		fired.Spared = f.servedIn(c)
		f.list.spare(purge, c, fired.Spared)
		f.fireForSiblings(match, c, fired.Spared)
	}
	f.plan.Repeated(target.Again).Merge(purge)
	f.fired = append(f.fired, fired)
	return true
}

func (f *firing) servedIn(c *class) (codes []string) {
	for target := range f.served {
		if f.list.classOf[target] == c {
			codes = append(codes, target.Code)
		}
	}
	return codes
}

// spare keeps a purge of a class from some members, and takes it to the entries of other configs.
func (l *List) spare(purge *invalidate.Purge, c *class, codes []string) {
	for _, code := range codes {
		purge.Spared = append(purge.Spared, c.Code+"/"+code)
	}
	purge.AddRoutes(l.guard.Code)
	purge.Spared = append(purge.Spared, l.GuardName())
}

func nameOf(match invalidate.Match) string {
	if match.Trigger == match.Target.OwnPath() {
		return "any " + match.Path
	}
	return match.String()
}
