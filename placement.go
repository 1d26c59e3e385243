package rediscache

import (
	"maps"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/placement"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/risk"
)

// identify tells each directive what follows from its place in Caddy's routes, and describes it for the node.
func identify(ctx caddy.Context, handlers []*Handler) []node.Site {
	var servers map[string]*caddyhttp.Server
	if app, _ := ctx.AppIfConfigured("http"); app != nil {
		servers = app.(*caddyhttp.App).Servers
	}
	tellApart(servers, handlers)
	places := placement.Find[*Handler](servers)
	for _, h := range handlers {
		placement.DecisionsAt(places[h]).Tell(h.directive)
		h.warnOfMistakes(places[h], ctx.Logger(h.app))
	}
	sites := sitesOf(handlers, places)
	joinAddresses(handlers, places, sites)
	return sites
}

// tellApart keeps two directives from sharing a variant, whatever their routes.
//
// A directive is known by the matchers on the way to it, which are the same on
// each node and after a reload that adds or reorders others. Listen addresses
// are left out, since nodes differ in those; directives that the matchers do
// not tell apart are counted off in order.
func tellApart(servers map[string]*caddyhttp.Server, handlers []*Handler) {
	done := map[*Handler]bool{}
	seen := map[string][]string{} // the configs on each way
	visit := func(h *Handler, way string) {
		if !done[h] {
			done[h] = true
			written := *h
			written.Occurrence = 0 // the names in Redis do not depend on it
			config := string(caddyconfig.JSON(&written, nil))
			seen[way] = append(seen[way], config)
			h.directive.Identify(way, len(seen[way])-1, slices.Index(seen[way], config))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		server := servers[name]
		walk(server.Routes, "", visit)
		for _, named := range slices.Sorted(maps.Keys(server.NamedRoutes)) {
			walk(caddyhttp.RouteList{*server.NamedRoutes[named]}, "&"+named, visit)
		}
	}
	for _, h := range handlers {
		visit(h, "elsewhere") // such as in handle_errors
	}
}

func walk(routes caddyhttp.RouteList, way string, visit func(*Handler, string)) {
	for _, route := range routes {
		way := way + placement.Spell(route.MatcherSets)
		for _, handler := range route.Handlers {
			switch handler := handler.(type) {
			case *Handler:
				visit(handler, way)
			case *caddyhttp.Subroute:
				walk(handler.Routes, way, visit)
			}
		}
	}
}

func (h *Handler) warnOfMistakes(places []*placement.Place, logger *zap.Logger) {
	site := risk.Site{Directive: h.directive, Places: places, HasEvents: len(h.app.Events) > 0}
	for _, mistake := range site.Mistakes() {
		logger.Warn(mistake.Message, zap.String("risk", mistake.Kind), zap.String("site", site.Name()))
	}
}
