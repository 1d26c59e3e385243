package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline"
	"github.com/caddyrediscache/caddy-redis-cache/internal/route"
)

// Risk is something in a valid config that its author may not have meant.
type Risk struct {
	// Kind is "shared-without-gate", "whole-route-purge" or "unreachable".
	Kind    string `json:"kind"`
	Route   string `json:"route,omitempty"`
	Message string `json:"message"`
}

func risksOf(site *offline.Site, routes []Route) []Risk {
	risks := append([]Risk{}, unreachable(site)...)
	for _, r := range routes {
		if r.Scope == route.Shared && !r.guarded {
			risks = append(risks, Risk{"shared-without-gate", r.Code, sharedWithoutGate(site, r.Code)})
		}
		for _, trigger := range r.Triggers {
			if trigger.WholeRoute() && !trigger.Implicit {
				risks = append(risks, Risk{"whole-route-purge", r.Code, fmt.Sprintf(
					"`%s` always purges the whole route `%s`. To purge less, bind `%s`.", trigger.On, r.Code, strings.Join(trigger.Unbound, "`, `"))})
			}
		}
	}
	return risks
}

func sharedWithoutGate(site *offline.Site, code string) string {
	risk := fmt.Sprintf("Route `%s` has `scope shared` and no gate that checks all its requests, so its hits skip the backend's own auth. ", code)
	if site.BehindAuth {
		return risk + "Check that Caddy's auth before it covers the route, and that all whom it admits may see the data."
	}
	return risk + "Unless the data is public, add a gate."
}

func unreachable(site *offline.Site) (risks []Risk) {
	const mend = " Move the directive into the `handle` block that holds the `reverse_proxy`."
	if site.Taken("/*") {
		return []Risk{{Kind: "unreachable", Message: "The directive is never reached: a `handle` block or handler before it answers every request." + mend}}
	}
	if !site.HasBackend {
		risks = append(risks, Risk{Kind: "unreachable", Message: "No backend follows the directive, so it is never reached by a request that a `handle` block answers." + mend})
	}
	for _, path := range pathsOf(site.Directive) {
		if site.Taken(path) {
			risks = append(risks, Risk{Kind: "unreachable", Message: fmt.Sprintf(
				"`%s` never reaches the directive: a `handle` block or handler before it answers that path.%s", path, mend)})
		}
	}
	return risks
}

// pathsOf lists the paths of the reads and writes that the directive must see.
func pathsOf(d *directive.Directive) (paths []string) {
	for _, r := range d.Routes {
		paths = append(paths, r.Config.Path)
	}
	for _, trigger := range d.Triggers() {
		if trigger.Path != "" {
			paths = append(paths, trigger.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
