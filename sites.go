package rediscache

import (
	"github.com/caddyserver/caddy/v2/caddyconfig"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/placement"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node"
)

// sitesOf describes the directives for the node, which compares them with those before a reload.
func sitesOf(handlers []*Handler, places map[*Handler][]*placement.Place) (sites []node.Site) {
	for _, h := range handlers {
		rules := []any{h.PurgeOn, h.Harmless, h.GroupsFrom, h.PurgeRequests, h.app.Events}
		sites = append(sites, node.Site{
			Directive: h.directive,
			Upstreams: placement.UpstreamsAt(places[h]),
			Rules:     string(caddyconfig.JSON(rules, nil)),
		})
	}
	return sites
}

// joinAddresses makes the directives that Caddy has made of one site's addresses purge each other.
func joinAddresses(handlers []*Handler, places map[*Handler][]*placement.Place, sites []node.Site) {
	alike := map[string][]*Handler{}
	for i, h := range handlers {
		if places[h] != nil {
			config := string(caddyconfig.JSON([]any{h, sites[i].Upstreams}, nil))
			alike[config] = append(alike[config], h)
		}
	}
	for _, group := range alike {
		var at []*placement.Place
		for _, h := range group {
			at = append(at, places[h][0])
		}
		for i, siblings := range placement.Siblings(at) {
			var others []*placement.Place
			for _, j := range siblings {
				group[i].directive.Rules.AddSibling(group[j].directive.Rules)
				others = append(others, at[j])
			}
			if hosts, several := placement.HostsOf(at[i], others); several {
				group[i].directive.Hosts = hosts.Names
				for _, r := range group[i].directive.Routes {
					r.PurgeOnHosts(hosts)
				}
			}
		}
	}
}
