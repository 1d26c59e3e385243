package rules

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// class is the members for which each rule from outside means the same. They share its
// marks, so a write purges a few classes, however many routes there are.
type class struct {
	invalidate.Target
	members []*invalidate.Target
	// withTableRules are the members that have a table rule of their own.
	withTableRules []*invalidate.Target
	// meaning is all that its marks depend on, but the directive.
	meaning string
	// alone says that it has one member, which a purge spares by leaving the class out.
	alone bool
	// otherIDs lists, for each rule, the members whose id is that of another resource than the rule's.
	otherIDs map[*invalidate.Trigger][]*invalidate.Target
}

// guard is a class of all members. Other configs of this directive have other classes, and
// their entries may be in Redis during a rollout, or after one that is rolled back. So each
// purge of a class also purges the guard, and spares only the entries of this config.
type guard struct {
	invalidate.Target
	carrier string
}

func (l *List) formClasses(members []Member) error {
	if l.Outside == nil {
		return nil
	}
	members = slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return m.Off })
	byMeaning := map[string]*class{}
	for _, member := range members {
		c, err := l.newClass(member)
		if err != nil {
			return err
		}
		if byMeaning[c.meaning] == nil {
			byMeaning[c.meaning] = c
			l.classes = append(l.classes, c)
		}
		l.admit(member, byMeaning[c.meaning])
	}
	l.guard.Account = -1
	l.guard.carrier = digest(keys.Variant{}.With(slices.Sorted(maps.Keys(byMeaning))...))
	for _, member := range members {
		member.Join(&l.guard.Target, l.guard.carrier)
	}
	return nil
}

func (l *List) admit(member Member, c *class) {
	member.Join(&c.Target, member.Code)
	c.members = append(c.members, member.Target)
	if slices.ContainsFunc(member.Triggers, isTableRule) {
		c.withTableRules = append(c.withTableRules, member.Target)
	}
	c.noteOtherID(member)
	l.classOf[member.Target] = c
	l.classOf[&c.Target] = c
	l.fenced[&c.Target] = l.fenced[&c.Target] || member.Fenced
}

// newClass makes the class that a member belongs in.
func (l *List) newClass(member Member) (*class, error) {
	c := &class{Target: invalidate.Target{Account: -1, Again: member.Again}}
	c.otherIDs = map[*invalidate.Trigger][]*invalidate.Target{}
	c.meaning = c.Again.String()
	for _, name := range l.boundNames() {
		if member.has(name) {
			c.addParam(member, member.Params.Index(name))
		}
	}
	for _, outside := range l.Outside {
		rule := outside.Rule
		rule.Bind = maps.Clone(rule.Bind)
		maps.DeleteFunc(rule.Bind, func(name, _ string) bool { return c.Params.Index(name) < 0 })
		if _, err := c.AddRule(rule); err != nil {
			return nil, err
		}
	}
	c.meaning += fmt.Sprintf(" %q", c.ParamSets())
	if l.Listings != nil {
		c.meaning += " reads" // an entry of a config without them has no read set
	}
	// Groups cannot spare a carrier, which a rule of its own asks for.
	c.alone = c.Params.Kinds()&keys.FromResponse != 0 && member.Triggers != nil
	if c.alone {
		c.meaning += " " + member.Code
	}
	return c, nil
}

func (l *List) boundNames() (names []string) {
	for _, trigger := range l.Outside {
		names = slices.AppendSeq(names, maps.Keys(trigger.Sources()))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// addParam takes a member's param, if that tells its entries apart for a purge.
func (c *class) addParam(member Member, i int) {
	param := member.Params[i]
	inKey, _ := member.Key.Uses(i)
	fromResponse := param.Source.Kind() == keys.FromResponse
	isAccount := i == member.Account
	if !inKey && !fromResponse && !isAccount {
		return
	}
	if isAccount {
		c.Account = len(c.Params)
	}
	param.As = cmp.Or(param.As, "lower") // many backends take /repos/A for /repos/a
	c.Params = append(c.Params, param)
	c.meaning += fmt.Sprint(" ", param.Name, " ", param.As, " ", param.Secret, fromResponse, isAccount)
}

// Identify ties the classes to their directive. No route's code can start with a star.
func (l *List) Identify(directive keys.Variant) {
	l.guard.Code = "*" + digest(directive)
	for _, c := range l.classes {
		c.Code = "*" + digest(directive.With(c.meaning))
	}
}

func digest(v keys.Variant) string { return hex.EncodeToString(v[:6]) }

// GuardName is the same where the classes are.
func (l *List) GuardName() string { return l.guard.Code + "/" + l.guard.carrier }

// ClassOf is the class that gives a member its rules from outside, or nil.
func (l *List) ClassOf(member *invalidate.Target) *invalidate.Target {
	if c := l.classOf[member]; c != nil {
		return &c.Target
	}
	return nil
}

// Reach lists the codes that a purge's code stands for: itself, or the members of a class that are not spared.
func (l *List) Reach(purge *invalidate.Purge, code string) (codes []string) {
	if !strings.HasPrefix(code, "*") {
		return []string{code}
	}
	for _, c := range l.classes {
		for _, member := range c.members {
			if c.Code == code && !slices.Contains(purge.Spared, code+"/"+member.Code) {
				codes = append(codes, member.Code)
			}
		}
	}
	return codes
}
