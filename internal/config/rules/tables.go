package rules

import (
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/readset"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const anyTable = "*"

// tables holds what is known of a directive's table rules once they are compiled.
type tables struct {
	// followed says that some route or gate has a table rule.
	followed bool
	// fenced are the members and classes with a table rule and a fence. Each is fenced whole, since nobody knows
	// before a write which rows it will change.
	fenced []invalidate.Match
}

func isTableRule(trigger *invalidate.Trigger) bool { return trigger.Tables != nil }

func isAnyTable(trigger *invalidate.Trigger) bool { return slices.Contains(trigger.Tables, anyTable) }

// ruleHolders lists the members, and then the classes.
func (l *List) ruleHolders() []*invalidate.Target {
	holders := slices.Clone(l.members)
	for _, c := range l.classes {
		holders = append(holders, &c.Target)
	}
	return holders
}

func (l *List) indexTables() {
	for _, target := range l.ruleHolders() {
		if !slices.ContainsFunc(target.Triggers, isTableRule) {
			continue
		}
		l.tables.followed = true
		if l.fenced[target] {
			l.tables.fenced = append(l.tables.fenced, matchOf(wholeRule, target))
		}
	}
}

// FollowsTables reports whether some route or gate has a table rule.
func (l *List) FollowsTables() bool { return l.tables.followed }

// TableRules lists a member's table rules, with those that it takes from outside.
func (l *List) TableRules(member *invalidate.Target) []*invalidate.Trigger {
	triggers := slices.Clone(member.Triggers)
	if class := l.ClassOf(member); class != nil {
		triggers = append(triggers, class.Triggers...)
	}
	return slices.DeleteFunc(triggers, func(t *invalidate.Trigger) bool { return !isTableRule(t) })
}

// NamedTables lists the tables that a member's rules name, with * for the fall-back. It is nil without a table rule.
func (l *List) NamedTables(member *invalidate.Target) (names []string) {
	for _, trigger := range l.TableRules(member) {
		names = append(names, trigger.Tables...)
	}
	return names
}

// Change is a change to a table, as far as it decides which rules match.
type Change struct {
	// Names are all that a rule may call the table.
	Names          []string
	Insert, Update bool
	// Columns are those that an update has changed, if ColumnsKnown.
	Columns      []string
	ColumnsKnown bool
}

func (c Change) is(name string) bool { return slices.Contains(c.Names, name) }

// MatchChange finds the rules of a change to a table.
func (l *List) MatchChange(change Change) *Matches {
	m := &Matches{list: l, Harmless: l.HarmlessTables.cover(change)}
	add := func(target *invalidate.Target, named, fallBack *[]invalidate.Match) {
		for _, trigger := range target.Triggers {
			if isAnyTable(trigger) {
				*fallBack = append(*fallBack, matchOf(trigger, target))
			} else if slices.ContainsFunc(trigger.Tables, change.is) {
				*named = append(*named, matchOf(trigger, target))
			}
		}
	}
	for _, target := range l.members {
		add(target, &m.own, &m.ownFallBack)
	}
	if m.Harmless {
		return m
	}
	for _, c := range l.classes {
		add(&c.Target, &m.outside, &m.outsideFallBack)
	}
	if m.outsideFallBack != nil && readset.Lists(l.Listings, change.Names) {
		m.ByReadSets = true
		m.outsideFallBack = nil
	}
	return m
}

// AddAllForTables adds to a plan all entries of each route and gate that has a table rule.
func (l *List) AddAllForTables(plan invalidate.Plan) { l.addAll(plan, isTableRule) }
