// Package rules is one directive's purge rules: those of its routes and gates, and those from
// outside them. It finds and fires the rules of a write at a cost that does not grow with the routes.
package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/readset"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Config is the rules that stand outside the routes.
type Config struct {
	PurgeOn  []invalidate.Rule
	Harmless []Harmless
	At       conf.Places
}

// Member is a route or a gate.
type Member struct {
	*invalidate.Target
	// Patterns are its paths. A gate that guards each request has none.
	Patterns []*keys.Pattern
	// Off says that it takes no rule from outside.
	Off bool
	// Fenced says that its reads wait out the writes that could purge them.
	Fenced bool
	// Hidden are the params that the cache has added, and no rule from outside binds.
	Hidden []string
}

// List is a directive's rules.
type List struct {
	// Outside, Harmless and HarmlessTables are the Config's lines.
	Outside        []*invalidate.Trigger
	Harmless       []*invalidate.Trigger
	HarmlessTables HarmlessTables
	// Listings are those of the lines that say purge_on reads.
	Listings []readset.Listing

	members []*invalidate.Target
	// The members that have a rule of their own, by what it matches.
	byPattern   keys.Table
	ofPattern   []*invalidate.Target
	byEvent     map[string][]*invalidate.Target
	ownFallBack []invalidate.Match

	// The lines that name GET: in a member, outside, and after harmless.
	ownGets, outsideGets, harmlessGets getPatterns

	tables         tables
	writeFallBacks *Matches

	classes []*class
	classOf map[*invalidate.Target]*class // of each member that has one, and of each class's own target
	fenced  map[*invalidate.Target]bool
	guard   guard
	// siblings are the same directive at the other addresses of its site.
	siblings []*List
}

// Compile checks the rules from outside, and gives them to the members.
func Compile(c Config, members []Member) (*List, error) {
	l := &List{
		byEvent: map[string][]*invalidate.Target{},
		classOf: map[*invalidate.Target]*class{},
		fenced:  map[*invalidate.Target]bool{},
	}
	if err := cmp.Or(l.compileOutside(c, members), l.compileHarmless(c)); err != nil {
		return nil, err
	}
	for _, member := range members {
		l.members = append(l.members, member.Target)
		l.index(member.Target)
		l.ownGets.add(member.Triggers)
		l.fenced[member.Target] = member.Fenced
	}
	if err := l.formClasses(members); err != nil {
		return nil, c.At.Wrap("purge_on", 0, err)
	}
	l.outsideGets.add(l.Outside)
	l.harmlessGets.add(l.Harmless)
	l.indexTables()
	l.indexWriteFallBacks()
	l.Identify(keys.Variant{})
	return l, nil
}

// compileOutside checks each rule as one of a target that has the params of all members.
func (l *List) compileOutside(c Config, members []Member) error {
	for i, rule := range c.PurgeOn {
		if rule.NamesReads() {
			var err error
			if rule, err = l.addListing(rule); err != nil {
				return c.At.Wrap("purge_on", i, fmt.Errorf("purge_on reads: %w", err))
			}
		}
		all := invalidate.Target{Account: -1, Params: paramsNamedBy(rule, members)}
		for _, name := range slices.Sorted(maps.Keys(rule.Bind)) {
			if all.Params.Index(name) < 0 {
				return c.At.Wrap("purge_on", i, fmt.Errorf(
					"purge_on: %s binds %q, which no route or gate has as a param: add it to one, or leave it out",
					rule, name))
			}
		}
		trigger, err := all.AddRule(rule)
		if err != nil {
			return c.At.Wrap("purge_on", i, fmt.Errorf("purge_on: %w", err))
		}
		l.Outside = append(l.Outside, trigger)
	}
	return nil
}

// paramsNamedBy lists the names that a rule gives a value, and some member has.
func paramsNamedBy(rule invalidate.Rule, members []Member) (params keys.Params) {
	names := slices.Sorted(maps.Keys(rule.Bind))
	if pattern, err := keys.ParsePattern(rule.Path); err == nil { // else the rule has none, or is refused
		names = append(names, pattern.Names()...)
	}
	for _, name := range names {
		had := slices.ContainsFunc(members, func(m Member) bool { return m.has(name) })
		if had && params.Index(name) < 0 {
			params = append(params, keys.Param{Name: name})
		}
	}
	return params
}

func (m Member) has(param string) bool {
	return m.Params.Index(param) >= 0 && !slices.Contains(m.Hidden, param)
}

func (l *List) compileHarmless(c Config) error {
	for i, line := range c.Harmless {
		if line.NamesTables() {
			if err := l.HarmlessTables.add(line); err != nil {
				return c.At.Wrap("harmless", i, fmt.Errorf("harmless: %w", err))
			}
			continue
		}
		trigger, err := invalidate.NewPathTrigger(line.Methods, line.Path)
		if err != nil {
			return c.At.Wrap("harmless", i, fmt.Errorf("harmless: %w", err))
		}
		l.Harmless = append(l.Harmless, trigger)
	}
	return nil
}

func (l *List) index(target *invalidate.Target) {
	triggers := target.Triggers
	if implied := target.OwnPath(); implied != nil {
		triggers = append(slices.Clip(triggers), implied)
	}
	for _, trigger := range triggers {
		for _, eventType := range trigger.Events {
			if !slices.Contains(l.byEvent[eventType], target) {
				l.byEvent[eventType] = append(l.byEvent[eventType], target)
			}
		}
		if trigger.Path != "" {
			l.byPattern.Add(trigger.Pattern())
			l.ofPattern = append(l.ofPattern, target)
		}
	}
	l.ownFallBack = appendFallBacks(l.ownFallBack, target)
}

// IsFallBack reports whether a rule is purge_on any with no path.
func IsFallBack(trigger *invalidate.Trigger) bool {
	return trigger.Path == "" && trigger.Methods != nil
}

func matchOf(trigger *invalidate.Trigger, target *invalidate.Target) invalidate.Match {
	return invalidate.Match{Firing: invalidate.Firing{Trigger: trigger}, Target: target}
}

func appendFallBacks(matches []invalidate.Match, target *invalidate.Target) []invalidate.Match {
	for _, trigger := range target.Triggers {
		if IsFallBack(trigger) {
			matches = append(matches, matchOf(trigger, target))
		}
	}
	return matches
}
