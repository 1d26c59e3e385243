package offline

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

const maxNesting = 64

// place is what a request has met on its way to a handler.
type place struct {
	// BehindAuth says that an auth handler stands before it, if only for some requests.
	BehindAuth bool

	server       *caddyhttp.Server
	hosts, paths []string
	taken        []string // the path matchers of what has been answered by now
	depth        int
}

// Taken reports whether each request for a path pattern is answered before it gets here.
func (p *place) Taken(pattern string) bool {
	return slices.ContainsFunc(p.taken, func(matcher string) bool {
		prefix, open := strings.CutSuffix(matcher, "*")
		return open && strings.HasPrefix(strings.ToLower(pattern), prefix) || strings.EqualFold(pattern, matcher)
	})
}

// fate is what a handler or a list of routes does with the requests that enter it.
type fate struct {
	answersAll bool
	hasBackend bool
	rewrites   bool
	hasAuth    bool
}

// loadRoutes provisions routes in place, with stand-ins for the handlers that would do I/O.
func (c *Config) loadRoutes(routes caddyhttp.RouteList, at place) (whole fate, _ error) {
	if at.depth++; at.depth > maxNesting {
		return whole, errors.New("the routes nest too deeply: does a named route invoke itself?")
	}
	firstSite := len(c.Sites)
	for i := range routes {
		route := &routes[i]
		if err := route.ProvisionMatchers(c.ctx); err != nil {
			return whole, err
		}
		ownSites := len(c.Sites)
		its, err := c.loadHandlers(route, at.within(route.MatcherSets))
		if err != nil {
			return whole, err
		}
		if its.hasBackend && !slices.ContainsFunc(routes[:i], func(r caddyhttp.Route) bool { return r.Terminal || r.Group != "" && r.Group == route.Group }) {
			markBackend(c.Sites[firstSite:ownSites])
		}
		if its.answersAll {
			at.taken = slices.Concat(at.taken, pathsAlone(route.MatcherSets))
		} else if its.rewrites {
			at.taken = nil // they are of the old path
		}
		if !route.Terminal && route.Group == "" {
			at.BehindAuth = at.BehindAuth || its.hasAuth
		}
		whole = whole.then(its, len(route.MatcherSets) == 0)
	}
	return whole, nil
}

func (f fate) then(next fate, always bool) fate {
	return fate{f.answersAll || next.answersAll && always, f.hasBackend || next.hasBackend, f.rewrites || next.rewrites, f.hasAuth || next.hasAuth}
}

func markBackend(sites []*Site) {
	for _, site := range sites {
		site.HasBackend = true
	}
}

func (c *Config) loadHandlers(route *caddyhttp.Route, at place) (whole fate, _ error) {
	firstSite := len(c.Sites)
	for _, raw := range route.HandlersRaw {
		ownSites := len(c.Sites)
		handler, its, err := c.loadHandler(raw, at)
		if err != nil {
			return whole, err
		}
		if its.hasBackend {
			markBackend(c.Sites[firstSite:ownSites])
		}
		if its.answersAll {
			at.taken = []string{"*"}
		} else if its.rewrites && !at.Taken("/*") {
			at.taken = nil
		}
		at.BehindAuth = at.BehindAuth || its.hasAuth
		route.Handlers, whole = append(route.Handlers, handler), whole.then(its, true)
	}
	route.HandlersRaw = nil
	return whole, route.ProvisionHandlers(c.ctx, nil)
}

func (c *Config) loadHandler(raw json.RawMessage, at place) (caddyhttp.MiddlewareHandler, fate, error) {
	var members map[string]json.RawMessage
	var name string
	if err := errors.Join(json.Unmarshal(raw, &members), json.Unmarshal(members["handler"], &name)); err != nil {
		return nil, fate{}, errors.New("a handler is not a JSON object with a \"handler\" name")
	}
	delete(members, "handler")
	raw, _ = json.Marshal(members)

	switch name {
	case "redis_cache":
		site, err := c.addSite(raw, at)
		return site, fate{}, err
	case "subroute":
		return c.loadSubroute(members["routes"], at)
	case "invoke":
		var invoked string
		_ = json.Unmarshal(members["name"], &invoked) // an unknown name invokes nothing
		routes, _ := json.Marshal([]*caddyhttp.Route{at.server.NamedRoutes[invoked]})
		return c.loadSubroute(routes, at)
	case "rewrite", "headers", "vars", "map":
		loaded, err := c.ctx.LoadModuleByID("http.handlers."+name, raw)
		handler, _ := loaded.(caddyhttp.MiddlewareHandler)
		return handler, fate{rewrites: name == "rewrite"}, err
	case "reverse_proxy", "file_server", "static_response", "error":
		if isForwardAuth := members["rewrite"] != nil && members["handle_response"] != nil; !isForwardAuth {
			return standIn{answers: true}, fate{answersAll: members["pass_thru"] == nil, hasBackend: true}, nil
		}
		return standIn{}, fate{hasAuth: true}, nil
	}
	return standIn{}, fate{hasAuth: name == "authentication"}, nil
}

func (c *Config) loadSubroute(routesJSON json.RawMessage, at place) (caddyhttp.MiddlewareHandler, fate, error) {
	subroute := new(caddyhttp.Subroute)
	if routesJSON == nil {
		return subroute, fate{}, nil
	}
	if err := json.Unmarshal(routesJSON, &subroute.Routes); err != nil {
		return nil, fate{}, err
	}
	its, err := c.loadRoutes(subroute.Routes, at)
	return subroute, its, err
}

// standIn answers a request or lets it pass, as the handler that it replaces would.
type standIn struct{ answers bool }

func (s standIn) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if s.answers {
		return nil
	}
	return next.ServeHTTP(w, r)
}

// within is the place inside a route with these matchers.
func (p place) within(sets caddyhttp.MatcherSets) place {
	for _, matcher := range slices.Concat(sets...) {
		switch matcher := matcher.(type) {
		case *caddyhttp.MatchHost:
			p.hosts = slices.Concat(p.hosts, *matcher)
		case *caddyhttp.MatchPath:
			p.paths = slices.Concat(p.paths, *matcher)
		}
	}
	return p
}

// pathsAlone lists the paths that matchers take whatever else the request holds.
func pathsAlone(sets caddyhttp.MatcherSets) (paths []string) {
	if len(sets) == 0 {
		return []string{"*"}
	}
	for _, set := range sets {
		for _, matcher := range set {
			if path, ok := matcher.(*caddyhttp.MatchPath); ok && len(set) == 1 {
				paths = append(paths, *path...)
			}
		}
	}
	return paths
}
