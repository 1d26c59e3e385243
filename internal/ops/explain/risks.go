package explain

import (
	"fmt"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/placement"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/risk"
)

// risksOf lists the mistakes that Caddy would log, and then what deserves a second look. It is never nil.
func risksOf(site *offline.Site, routes []Route) []risk.Risk {
	risks := append([]risk.Risk{}, site.Mistakes()...)
	for _, r := range routes {
		if r.Scope == route.Shared && !r.guarded {
			risks = append(risks, sharedWithoutGate(site, r.Code))
		}
		for _, trigger := range r.Triggers {
			meantToBeWide := trigger.Implicit || trigger.Outside || trigger.FallBack
			if trigger.WholeRoute() && !meantToBeWide {
				risks = append(risks, wholeRoutePurge(&trigger, r.Code))
			}
		}
	}
	return append(risks, site.UncoveredHeaders()...)
}

func sharedWithoutGate(site *offline.Site, routeCode string) risk.Risk {
	cure := "Unless the data is public, add a gate."
	if slices.ContainsFunc(site.Places, (*placement.Place).BehindAuth) {
		cure = "Check that Caddy's auth before it covers the route, and that all whom it admits may see the data."
	}
	message := fmt.Sprintf("Route `%s` has `scope shared` and no gate that checks all its requests, "+
		"so its hits skip the backend's own auth. %s", routeCode, cure)
	return risk.Risk{Kind: risk.SharedWithoutGate, Route: routeCode, Message: message}
}

func wholeRoutePurge(trigger *Trigger, routeCode string) risk.Risk {
	message := fmt.Sprintf("`%s` always purges the whole route `%s`. To purge less, bind %s.",
		trigger.On, routeCode, code(trigger.Unbound...))
	return risk.Risk{Kind: risk.WholeRoutePurge, Route: routeCode, Message: message}
}
