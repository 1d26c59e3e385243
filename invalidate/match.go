package invalidate

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/override"
)

// Match is a rule of a target that a write or an event has matched.
type Match struct {
	Firing
	Target *Target
}

// OnWrite appends the rules that a write matches, by its method or an override. In doubt, a rule matches.
func (t *Target) OnWrite(r *http.Request, overrides override.Methods, into []Match) []Match {
	method := strings.ToUpper(r.Method)
	before := len(into)
	for _, trigger := range t.Triggers {
		if trigger.hasMethod(method) || slices.ContainsFunc(trigger.Methods, overrides.Allows) {
			into = t.appendIfAt(r.URL, trigger, into)
		}
	}
	// With an override, the backend may act on a method that no rule has matched.
	if overrides.InDoubt() || !slices.ContainsFunc(into[before:], Match.replacesOwnPath) {
		return t.OnOwnPath(r.URL, into)
	}
	return into
}

// replacesOwnPath reports whether the rule has the route's own pattern. A wider
// one says nothing of what a write does to the resource at that path.
func (m Match) replacesOwnPath() bool {
	return m.Target.ownPath != nil && m.pattern.Twin(m.Target.ownPath.pattern)
}

// OnOwnPath appends the match of a change to the resource at a URL, if that is one of the target's.
func (t *Target) OnOwnPath(u *url.URL, into []Match) []Match {
	if t.ownPath == nil {
		return into
	}
	return t.appendIfAt(u, t.ownPath, into)
}

func (t *Target) appendIfAt(u *url.URL, trigger *Trigger, into []Match) []Match {
	if trigger.pattern == nil {
		return into
	}
	for _, values := range trigger.pattern.Readings(u) {
		into = append(into, Match{Firing{trigger, values}, t})
	}
	return into
}

// OnEvent appends the rules that an event of a type matches.
func (t *Target) OnEvent(eventType string, into []Match) []Match {
	for _, trigger := range t.Triggers {
		if firing, ok := trigger.OnEvent(eventType); ok {
			into = append(into, Match{firing, t})
		}
	}
	return into
}
