package invalidate

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Match is a rule of a target that a write or an event has matched.
type Match struct {
	Firing
	Target *Target
}

// OnWrite appends the rules that a write matches. In doubt, a rule matches.
func (t *Target) OnWrite(r *http.Request, into []Match) []Match {
	methods := append(keys.MethodOverrides(r.Header), strings.ToUpper(r.Method))
	before := len(into)
	for _, trigger := range t.Triggers {
		if slices.ContainsFunc(methods, trigger.hasMethod) {
			into = t.appendIfAt(r.URL, trigger, into)
		}
	}
	// With an override, the backend may act on a method that no rule has matched.
	if len(into) == before || len(methods) > 1 {
		return t.OnOwnPath(r.URL, into)
	}
	return into
}

// OnOwnPath appends the match of a change to the resource at a URL, if that is one of the target's.
func (t *Target) OnOwnPath(u *url.URL, into []Match) []Match {
	if t.ownPath == nil {
		return into
	}
	return t.appendIfAt(u, t.ownPath, into)
}

func (t *Target) appendIfAt(u *url.URL, trigger *Trigger, into []Match) []Match {
	if values, ok := trigger.pattern.Generous(u); ok {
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
