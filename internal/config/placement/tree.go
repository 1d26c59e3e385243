// Package placement knows where a directive stands in Caddy's routes: what
// a request has met on its way there, and what Caddy decides about it afterwards.
package placement

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/intercept"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
)

// StandIn is a handler that takes the place of another in a config that does not run.
type StandIn interface {
	// StandsFor is the other handler, decoded but not provisioned.
	StandsFor() any
}

// A branch is one of Caddy's routes. In this module, "route" means one of the directive's.
type branch struct {
	group    string
	terminal bool
	matchers caddyhttp.MatcherSets
	handlers []handler
}

// A handler is one of Caddy's, with the branches that it holds.
type handler struct {
	module any
	// inner are those of a subroute, or the named route that it invokes.
	inner []branch
	// onResponse run for some responses or errors only.
	onResponse [][]branch
}

// treeBuilder turns a server's routes into a tree, with named routes in the place of their invocations.
type treeBuilder struct {
	server   *caddyhttp.Server
	invoking []string
}

func (b *treeBuilder) branches(routes caddyhttp.RouteList) (branches []branch) {
	for _, route := range routes {
		made := branch{group: route.Group, terminal: route.Terminal, matchers: route.MatcherSets}
		for _, module := range route.Handlers {
			made.handlers = append(made.handlers, b.handler(module))
		}
		branches = append(branches, made)
	}
	return branches
}

func (b *treeBuilder) handler(module any) handler {
	if standIn, ok := module.(StandIn); ok {
		module = standIn.StandsFor()
	}
	h := handler{module: module}
	switch module := module.(type) {
	case *caddyhttp.Subroute:
		h.inner = b.branches(module.Routes)
		if module.Errors != nil {
			h.onResponse = [][]branch{b.branches(module.Errors.Routes)}
		}
	case *caddyhttp.Invoke:
		h.inner = b.named(module.Name)
	case *reverseproxy.Handler:
		h.onResponse = b.responseHandlers(module.HandleResponse)
	case *intercept.Intercept:
		h.onResponse = b.responseHandlers(module.HandleResponse)
	}
	return h
}

// named does not follow a route that invokes itself.
func (b *treeBuilder) named(name string) []branch {
	route := b.server.NamedRoutes[name]
	if route == nil || slices.Contains(b.invoking, name) {
		return nil
	}
	inside := treeBuilder{server: b.server, invoking: append(slices.Clone(b.invoking), name)}
	return inside.branches(caddyhttp.RouteList{*route})
}

func (b *treeBuilder) responseHandlers(handlers []caddyhttp.ResponseHandler) (lists [][]branch) {
	for _, h := range handlers {
		lists = append(lists, b.branches(h.Routes))
	}
	return lists
}

// Spell names matchers alike on each node and after a reload. It is part of the stored format.
func Spell(sets caddyhttp.MatcherSets) (spelled string) {
	for _, set := range sets {
		var matchers []string
		for _, matcher := range set {
			config, _ := json.Marshal(matcher)
			if not, ok := matcher.(*caddyhttp.MatchNot); ok { // its own JSON is gone once it is loaded
				config = []byte(Spell(not.MatcherSets))
			}
			matchers = append(matchers, caddy.GetModuleName(matcher)+string(config))
		}
		slices.Sort(matchers)
		spelled += "(" + strings.Join(matchers, " ") + ")"
	}
	return spelled
}
