package node

import (
	"encoding/json"
	"fmt"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/placement"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Site is a directive that has been identified, with what a reload compares besides its routes.
type Site struct {
	Directive *directive.Directive
	Upstreams placement.Upstreams
	// Rules spells the lines outside the routes that decide what is purged.
	Rules string
}

// routes are a config's routes and gates. Each is listed under two ids: one for
// the entries that it can read, and one for those entries together with its rules.
type routes map[string]siteRoute

type siteRoute struct {
	site   *Site
	target *invalidate.Target
}

func routesOf(sites []Site) routes {
	all := routes{}
	for i := range sites {
		site := &sites[i]
		for _, r := range site.Directive.Routes {
			all.add(r.Identity(), siteRoute{site, &r.Target})
		}
		for _, g := range site.Directive.Gates {
			all.add(g.Identity(), siteRoute{site, &g.Target})
		}
	}
	return all
}

func (r routes) add(identity string, route siteRoute) {
	ownRules, _ := json.Marshal(route.target.Triggers) // it is plain data
	rules := keys.Variant{}.With(route.site.Rules, string(ownRules))
	r[identity] = route
	r[fmt.Sprintf("%s:%x", identity, rules[:8])] = route
}

func (r routes) has(id string) bool { return r[id].site != nil }

// purgeOf purges the routes with these ids whole.
func (r routes) purgeOf(ids []string) *invalidate.Purge {
	bySite := map[*Site]map[*invalidate.Target]bool{}
	for _, id := range ids {
		route := r[id]
		if bySite[route.site] == nil {
			bySite[route.site] = map[*invalidate.Target]bool{}
		}
		bySite[route.site][route.target] = true
	}
	purge := &invalidate.Purge{Cause: "reload"}
	for site, targets := range bySite {
		purge.Merge(site.Directive.Rules.PurgeOf(targets))
	}
	purge.Tidy()
	return purge
}
