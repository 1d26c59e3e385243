// Package explain describes a directive to people: its routes, what purges them, and its risks.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/risk"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// Route describes a route or a gate.
type Route struct {
	Code    string   `json:"code"`
	Methods []string `json:"methods,omitempty"`
	Path    string   `json:"path"`
	// Key is the template, without the prefix.
	Key    string   `json:"key"`
	Groups []string `json:"groups,omitempty"`
	Scope  string   `json:"scope,omitempty"`
	Gates  []string `json:"gates,omitempty"`
	TTL    string   `json:"ttl"`
	// PrivateTTL is set if it may cap that TTL.
	PrivateTTL string `json:"private_ttl,omitempty"`
	// IgnoredHeaders are the names of its ignore header lines.
	IgnoredHeaders []string `json:"ignored_headers,omitempty"`
	// WorstStaleness is how long a change that no trigger announces can go unseen.
	WorstStaleness string    `json:"worst_staleness"`
	Triggers       []Trigger `json:"triggers"`
	Observe        bool      `json:"observe,omitempty"`
	// ResponseParams are the NAME=VALUE that only the fetch reveals.
	ResponseParams []string `json:"response_params,omitempty"`
	// PurgeOnOff says that it takes none of the directive's rules from outside the routes.
	PurgeOnOff bool `json:"purge_on_off,omitempty"`
	Fence      bool `json:"fence,omitempty"`
	// Verify is what follows that word, whether it is written or the default.
	Verify string `json:"verify,omitempty"`
	// Force lists what the route overrides of the backend's headers.
	Force []string `json:"force,omitempty"`

	// Otherwise is what a gate does without a yes: "refuse" or "bypass".
	Otherwise string `json:"otherwise,omitempty"`
	// StoreIf are a gate's tests of a yes.
	StoreIf []string `json:"store_if,omitempty"`

	guarded bool // some gate, or a token, checks each of its requests
}

// Routes describes a directive's routes, and then its gates.
func Routes(d *directive.Directive) (routes []Route) {
	for _, r := range d.Routes {
		routes = append(routes, describeRoute(d, r))
	}
	for _, g := range d.Gates {
		routes = append(routes, describeGate(d, g))
	}
	return routes
}

func describeRoute(d *directive.Directive, r *directive.Route) Route {
	c := &r.Config
	described := describeTarget(d, &r.Target, c.Fence)
	described.Methods = c.Methods
	described.Path = c.Path
	described.Scope = c.Scope
	described.Observe = c.Observe
	described.Verify = verifyArguments(c.Verify)
	described.Force = c.Force
	described.TTL = TTL(&c.Settings)
	described.PrivateTTL = privateTTL(r.Route)
	described.IgnoredHeaders = c.Ignore.Header
	described.WorstStaleness = worstStaleness(&c.Settings)
	described.guarded = needsAClaim(r.Target.Params)
	for _, g := range d.GatesOf(r.Route) {
		described.Gates = append(described.Gates, g.Config.Name)
		described.guarded = described.guarded || g.AlwaysGuards(r.Pattern)
	}
	return described
}

func describeGate(d *directive.Directive, g *directive.Gate) Route {
	settings := route.Settings{TTL: cmp.Or(route.TTL(g.Config.TTL), route.Origin)}
	described := describeTarget(d, &g.Target, false)
	described.Otherwise = cmp.Or(g.Config.Otherwise, "refuse")
	described.StoreIf = g.Config.StoreIf
	described.Path = cmp.Or(strings.Join(g.Config.Paths, " "), "/*")
	described.TTL = TTL(&settings)
	described.WorstStaleness = worstStaleness(&settings)
	return described
}

func describeTarget(d *directive.Directive, t *invalidate.Target, fenced bool) Route {
	described := Route{
		Code:           t.Code,
		Key:            risk.Shorten(t.Key.String()),
		Triggers:       triggersOf(d, t, fenced),
		ResponseParams: responseParams(t),
		PurgeOnOff:     len(d.Rules.Outside) > 0 && d.Rules.ClassOf(t) == nil,
		Fence:          fenced,
	}
	if t.Account >= 0 {
		described.Key += "[:acc:{account}]"
	}
	for _, group := range t.Groups {
		described.Groups = append(described.Groups, risk.Shorten(group.String()))
	}
	return described
}

func verifyArguments(v *route.Verify) string {
	if v == nil {
		return ""
	}
	text := fmt.Sprint(v.Percent, "%")
	if v.Auto {
		text = "auto"
	}
	if len(v.Ignore) > 0 {
		text += " ignore " + strings.Join(v.Ignore, " ")
	}
	return text
}

func responseParams(t *invalidate.Target) (params []string) {
	for _, param := range t.Params {
		if param.Source.Kind() == keys.FromResponse {
			params = append(params, param.Name+"="+param.Source.String())
		}
	}
	return params
}

// TTL spells a route's TTL with its exceptions.
func TTL(s *route.Settings) string {
	parts := []string{"origin"}
	if s.TTL != route.Origin {
		parts[0] = Duration(time.Duration(s.TTL))
	}
	for _, peak := range s.Peaks {
		window := strings.TrimSpace(peak.Days + " " + peak.Window + " " + s.Timezone)
		parts = append(parts, Duration(time.Duration(peak.TTL))+" on "+window)
	}
	for _, line := range s.Statuses {
		if line.TTL > 0 {
			codes := strings.Trim(fmt.Sprint(line.Codes), "[]")
			parts = append(parts, Duration(time.Duration(line.TTL))+" for status "+codes)
		}
	}
	return strings.Join(parts, "; ")
}

// privateTTL is empty if private_ttl shortens no entry of the route.
func privateTTL(r *route.Route) string {
	unlimited := policy.Terms{Lifetime: policy.Unlimited}
	capped := r.PrivateRules()
	if r.Config.Scope != route.Private || capped.Retention(unlimited) == r.Fetch.Rules.Retention(unlimited) {
		return ""
	}
	return Duration(time.Duration(r.Config.PrivateTTL))
}

func worstStaleness(s *route.Settings) string {
	ttls := []time.Duration{time.Duration(s.TTL)}
	for _, peak := range s.Peaks {
		ttls = append(ttls, time.Duration(peak.TTL))
	}
	for _, line := range s.Statuses {
		ttls = append(ttls, time.Duration(line.TTL))
	}
	past := func(grace time.Duration) string {
		switch {
		case s.TTL != route.Origin:
			return Duration(slices.Max(ttls) + grace)
		case grace > 0:
			return "what the backend allows + " + Duration(grace)
		}
		return "what the backend allows"
	}
	worst := past(time.Duration(s.StaleWhileRevalidate))
	if s.StaleIfError > s.StaleWhileRevalidate {
		worst += "; " + past(time.Duration(s.StaleIfError)) + " while the backend fails"
	}
	return worst
}

var zeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

// Duration spells 1h as such, not as 1h0m0s.
func Duration(d time.Duration) string { return zeroUnits.Replace(d.String()) }
