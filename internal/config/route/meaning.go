package route

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Meaning spells what a target's names depend on. Entries stored under another meaning are misses.
func Meaning(target *invalidate.Target) []string {
	meaning := []string{target.Code, target.Key.String(), fmt.Sprint(target.Observed)}
	for _, p := range target.Params {
		meaning = append(meaning, fmt.Sprintf("param %q %q %q %q %t",
			p.Name, p.Source.Identity(), p.Default, p.As, p.Secret))
	}
	for _, group := range target.Groups {
		meaning = append(meaning, "group "+group.String())
	}
	return append(meaning, target.ParamSets()...)
}

// spellMeaning is part of the stored format: a change to its spelling makes each stored entry a miss.
func (r *Route) spellMeaning() []string {
	c := &r.Config
	cover := &r.Coverage
	credentials := cover.Credentials.Headers
	if c.Scope == Shared { // a gate's make no difference to what is shared
		credentials = sorted(c.Credentials, strings.ToLower)
	}
	meaning := append(Meaning(&r.Target), c.Path, c.Scope, fmt.Sprintf("origin %t", c.TTL == Origin),
		fmt.Sprintf("cover %q %q %q %q %q", cover.Vary, cover.IgnoreQuery, cover.IgnoreBody,
			credentials, cover.Credentials.IgnoredCookies),
		fmt.Sprintf("store %q %q %q", sorted(c.Force, nil), r.Fetch.Strip, c.StoreIf))
	for _, name := range slices.Sorted(maps.Keys(c.MatchRaw)) {
		meaning = append(meaning, fmt.Sprintf("match %s %s", name, c.MatchRaw[name]))
	}
	if len(cover.IgnoreHeaders) > 0 {
		meaning = append(meaning, fmt.Sprintf("ignore header %q", cover.IgnoreHeaders))
	}
	if p := c.Personal; p != nil {
		meaning = append(meaning, fmt.Sprintf("personal %q %q %q", p.Owner, p.Sort, p.Rows))
	}
	return meaning
}

// Identify ties the route's variants to its directive.
func (r *Route) Identify(directive keys.Variant) {
	r.seed = directive.With(r.meaning...)
	r.nameShapes()
}

// Identity is the same on each node that runs this route.
func (r *Route) Identity() string { return fmt.Sprintf("%s:%x", r.Config.Code, r.seed[:8]) }
