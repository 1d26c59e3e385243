package explain

import (
	"cmp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/risk"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Trigger describes a write or event that purges a route.
type Trigger struct {
	On string `json:"on"`
	Reach
	// Implicit is the rule that each route has for writes to its own path.
	Implicit bool `json:"implicit,omitempty"`
	// Outside says that the rule stands outside the routes, and fires only if none of the route's own does.
	Outside bool `json:"outside,omitempty"`
	// FallBack says that it fires only if no rule with a path does.
	FallBack bool `json:"fall_back,omitempty"`
	// ByReadSets says that it purges only the entries that read what changed.
	ByReadSets bool `json:"by_read_sets,omitempty"`
	// Fences is what the write keeps from the cache while it is under way, on a route with a fence.
	Fences *Reach `json:"fences,omitempty"`
}

// Reach is some of a route's entries.
type Reach struct {
	// Bindings are the NAME=VALUE of the params that select them; Unbound are those that may have any value.
	Bindings []string `json:"bindings,omitempty"`
	Unbound  []string `json:"unbound,omitempty"`
}

// WholeRoute reports whether it never tells the route's entries apart.
func (r *Reach) WholeRoute() bool { return r.Bindings == nil && r.Unbound != nil }

func (r *Reach) markdown() string {
	switch {
	case r == nil:
		return ""
	case r.WholeRoute():
		return "the whole route"
	case r.Unbound != nil:
		return code(r.Bindings...) + ", any " + code(r.Unbound...)
	}
	return cmp.Or(code(r.Bindings...), "its one key")
}

func (t *Trigger) markdown() string {
	if t.ByReadSets {
		return "what read the change; the whole route for any other table"
	}
	return t.Reach.markdown()
}

// triggersOf lists a target's own rules, its implied one, and those that it takes from outside. It is never nil.
func triggersOf(d *directive.Directive, t *invalidate.Target, fenced bool) []Trigger {
	triggers := []Trigger{}
	for _, trigger := range t.Triggers {
		triggers = append(triggers, describeTrigger(t, trigger, fenced))
	}
	if own := t.OwnPath(); own != nil {
		described := describeTrigger(t, own, fenced)
		described.On = "any write " + own.Path
		described.Implicit = true
		triggers = append(triggers, described)
	}
	if class := d.Rules.ClassOf(t); class != nil {
		for _, trigger := range class.Triggers {
			described := describeTrigger(t, trigger, fenced)
			if d.Rules.HasOtherID(t, trigger) {
				described = describeTrigger(t, &invalidate.Trigger{Rule: trigger.Rule}, fenced) // it binds nothing
			}
			described.Outside = true
			triggers = append(triggers, described)
		}
	}
	return triggers
}

func describeTrigger(t *invalidate.Target, trigger *invalidate.Trigger, fenced bool) Trigger {
	described := Trigger{On: trigger.String(), Reach: reachOf(t, trigger, 0), FallBack: rules.IsFallBack(trigger)}
	described.ByReadSets = trigger.NamesReads()
	if fenced && trigger.Events == nil {
		described.Fences = new(reachOf(t, trigger, keys.FromResponse|keys.FromResponseHeader))
	}
	return described
}

// reachOf is what a rule names while the values of some kinds are unknown.
func reachOf(t *invalidate.Target, trigger *invalidate.Trigger, unknown keys.Kind) (reach Reach) {
	for i, param := range t.Params {
		inKey, _ := t.Key.Uses(i)
		if !inKey && i != t.Account && param.Source.Kind() != keys.FromResponse {
			continue
		}
		source, bound := trigger.Sources()[param.Name]
		if bound && source.Kind()&unknown == 0 {
			reach.Bindings = append(reach.Bindings, param.Name+"="+risk.Shorten(source.String()))
		} else {
			reach.Unbound = append(reach.Unbound, param.Name)
		}
	}
	return reach
}
