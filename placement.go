package rediscache

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// identify keeps two directives from sharing a variant, whatever their routes.
//
// A directive is known by the matchers on the way to it, which are the same on
// each node and after a reload that adds or reorders others. Listen addresses
// are left out, since nodes differ in those; directives that the matchers do
// not tell apart are counted off in order.
func identify(ctx caddy.Context, handlers []*Handler) {
	ways, seen := map[*Handler]string{}, map[string]int{}
	visit := func(h *Handler, way string) {
		if _, known := ways[h]; !known {
			ways[h] = way
			h.directive.Identify(way, fmt.Sprint(seen[way]))
			seen[way]++
		}
	}
	if app, _ := ctx.AppIfConfigured("http"); app != nil {
		servers := app.(*caddyhttp.App).Servers
		for _, name := range slices.Sorted(maps.Keys(servers)) {
			server := servers[name]
			walk(server.Routes, "", visit)
			for _, named := range slices.Sorted(maps.Keys(server.NamedRoutes)) {
				walk(caddyhttp.RouteList{*server.NamedRoutes[named]}, "&"+named, visit)
			}
		}
	}
	for _, h := range handlers {
		visit(h, "elsewhere") // such as in handle_errors
	}
}

func walk(routes caddyhttp.RouteList, way string, visit func(*Handler, string)) {
	for _, route := range routes {
		way := way + spell(route.MatcherSets)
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

func spell(sets caddyhttp.MatcherSets) (spelled string) {
	for _, set := range sets {
		var matchers []string
		for _, matcher := range set {
			config, _ := json.Marshal(matcher)
			if not, ok := matcher.(*caddyhttp.MatchNot); ok { // its own JSON is gone once it is loaded
				config = []byte(spell(not.MatcherSets))
			}
			matchers = append(matchers, caddy.GetModuleName(matcher)+string(config))
		}
		slices.Sort(matchers)
		spelled += "(" + strings.Join(matchers, " ") + ")"
	}
	return spelled
}
