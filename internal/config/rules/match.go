package rules

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/override"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Matches are the rules that one write or event has matched. Not all of them will fire.
type Matches struct {
	// Harmless says that the write takes no rule from outside.
	Harmless bool
	// ByReadSets says that the change to a table purges what read it, in place of the fall-back.
	ByReadSets bool

	list *List
	url  *url.URL // of a write

	// In the order in which they are tried. The implied purges are among own.
	own             []invalidate.Match
	outside         []invalidate.Match
	ownFallBack     []invalidate.Match
	outsideFallBack []invalidate.Match
	// byTables stand for what the database's log may purge after a write. They count for its fence alone.
	byTables []invalidate.Match

	// A rule that has matched only in doubt fires, but silences no other.
	pathInDoubt   bool
	methodInDoubt bool
}

// MatchWrite finds the rules of a write.
func (l *List) MatchWrite(r *http.Request, overrides override.Methods) *Matches {
	m := &Matches{
		list:          l,
		url:           new(*r.URL), // the next handlers rewrite it in place
		ownFallBack:   l.ownFallBack,
		pathInDoubt:   !keys.Canonical(r.URL) || keys.HidesHeaders(r.Header),
		methodInDoubt: overrides.Any || overrides.Contradicts(r.Method),
	}
	for _, target := range l.candidates(r.URL) {
		m.own = target.OnWrite(r, overrides, m.own)
	}
	m.Harmless = m.isHarmless(r)
	if m.Harmless {
		return m
	}
	m.byTables = l.tables.fenced
	for _, c := range l.classes {
		m.outside = c.OnWrite(r, overrides, m.outside)
		m.outsideFallBack = appendFallBacks(m.outsideFallBack, &c.Target)
	}
	return m
}

// candidates lists the members with a rule that may match a URL.
func (l *List) candidates(u *url.URL) (targets []*invalidate.Target) {
	var space [8]int
	for _, i := range l.byPattern.Candidates(u, space[:0]) {
		targets = append(targets, l.ofPattern[i])
	}
	return slices.Compact(targets) // a member's patterns stand side by side
}

func (m *Matches) isHarmless(r *http.Request) bool {
	return slices.ContainsFunc(m.list.Harmless, func(harmless *invalidate.Trigger) bool {
		_, exact := harmless.Exact(r)
		return exact && m.isCertain(harmless)
	})
}

// isCertain reports whether a rule names the request however the backend reads that.
func (m *Matches) isCertain(trigger *invalidate.Trigger) bool {
	anyMethod := len(trigger.Methods) == 1 && strings.EqualFold(trigger.Methods[0], "any")
	return IsFallBack(trigger) || !m.pathInDoubt && (anyMethod || !m.methodInDoubt)
}

// MethodMatters reports whether a method that a write's body names could change what it purges.
func (l *List) MethodMatters(r *http.Request) bool {
	asSent := l.MatchWrite(r, override.InHead(r))
	inDoubt := l.MatchWrite(r, override.Methods{Any: true})
	if len(asSent.All()) != len(inDoubt.All()) || asSent.Harmless != inDoubt.Harmless {
		return true
	}
	maySilence := l.classes != nil || l.ownFallBack != nil || l.FollowsTables()
	return maySilence && slices.ContainsFunc(asSent.All(), func(match invalidate.Match) bool {
		return asSent.silences(match) != inDoubt.silences(match)
	})
}

// silences reports whether a rule, once it has fired, keeps those after it from its target.
func (m *Matches) silences(match invalidate.Match) bool {
	return match.Trigger != match.Target.OwnPath() && m.isCertain(match.Trigger)
}

// MatchEvent finds the rules of an event's type.
func (l *List) MatchEvent(eventType string) *Matches {
	m := &Matches{list: l}
	for _, target := range l.byEvent[eventType] {
		m.own = target.OnEvent(eventType, m.own)
	}
	for _, c := range l.classes {
		m.outside = c.OnEvent(eventType, m.outside)
	}
	return m
}

// All lists the matches, the most particular first.
func (m *Matches) All() []invalidate.Match {
	return slices.Concat(m.own, m.outside, m.ownFallBack, m.outsideFallBack)
}

// HasPathRule reports whether a rule that is written with a path has matched.
func (m *Matches) HasPathRule() bool {
	isWritten := func(match invalidate.Match) bool { return match.Trigger != match.Target.OwnPath() }
	return m.outside != nil || slices.ContainsFunc(m.own, isWritten)
}

// Fenced reports whether a rule could purge a route that has a fence.
func (m *Matches) Fenced() bool {
	return m.byTables != nil ||
		slices.ContainsFunc(m.All(), func(match invalidate.Match) bool { return m.list.fenced[match.Target] })
}

// AddAllForEvents purges whole each member that any event could purge.
func (l *List) AddAllForEvents(plan invalidate.Plan) {
	l.addAll(plan, func(t *invalidate.Trigger) bool { return t.Events != nil })
}

// addAll purges whole each member that has a rule of a kind.
func (l *List) addAll(plan invalidate.Plan, ofKind func(*invalidate.Trigger) bool) {
	for _, target := range l.members {
		if slices.ContainsFunc(target.Triggers, ofKind) {
			plan.Repeated(target.Again).AddRoutes(target.Code)
		}
	}
	for _, c := range l.classes {
		if slices.ContainsFunc(c.Triggers, ofKind) {
			plan.Repeated(c.Again).Merge(&invalidate.Purge{Marks: l.guardMarks()})
		}
	}
}
