package offline

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/placement"
)

const maxNesting = 64

// loader provisions one server's routes in place, with stand-ins for the handlers that would do I/O.
type loader struct {
	*Config
	server *caddyhttp.Server
	// finished has the named routes that have been invoked, and says whether each is loaded yet.
	finished map[string]bool
	depth    int
}

func (l *loader) loadRoutes(routes caddyhttp.RouteList) error {
	for i := range routes {
		if err := l.loadRoute(&routes[i]); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) loadRoute(route *caddyhttp.Route) error {
	if l.depth == maxNesting {
		return fmt.Errorf("the routes nest more than %d deep", maxNesting)
	}
	l.depth++
	defer func() { l.depth-- }()

	if err := route.ProvisionMatchers(l.ctx); err != nil {
		return err
	}
	for _, raw := range route.HandlersRaw {
		handler, err := l.loadHandler(raw)
		if err != nil {
			return err
		}
		route.Handlers = append(route.Handlers, handler)
	}
	route.HandlersRaw = nil
	return route.ProvisionHandlers(l.ctx, nil)
}

func (l *loader) loadHandler(raw json.RawMessage) (caddyhttp.MiddlewareHandler, error) {
	name, config, err := splitName(raw)
	if err != nil {
		return nil, err
	}
	switch name {
	case "redis_cache":
		return l.addSite(config)
	case "subroute":
		return l.loadSubroute(config)
	case "invoke":
		return l.loadInvoke(config)
	case "rewrite", "headers", "vars", "map":
		loaded, err := l.ctx.LoadModuleByID("http.handlers."+name, config)
		handler, _ := loaded.(caddyhttp.MiddlewareHandler)
		return handler, err
	}
	return standInFor(name, config)
}

// splitName takes the module's name out of a handler's JSON.
func splitName(raw json.RawMessage) (name string, config json.RawMessage, _ error) {
	var members map[string]json.RawMessage
	if json.Unmarshal(raw, &members) != nil || json.Unmarshal(members["handler"], &name) != nil {
		return "", nil, errors.New(`a handler is not a JSON object with a "handler" name`)
	}
	delete(members, "handler")
	config, err := json.Marshal(members)
	return name, config, err
}

func (l *loader) loadSubroute(config json.RawMessage) (caddyhttp.MiddlewareHandler, error) {
	subroute := new(caddyhttp.Subroute)
	if err := json.Unmarshal(config, subroute); err != nil {
		return nil, err
	}
	subroute.Errors = nil // no stand-in fails
	return subroute, l.loadRoutes(subroute.Routes)
}

func (l *loader) loadInvoke(config json.RawMessage) (caddyhttp.MiddlewareHandler, error) {
	invoke := new(caddyhttp.Invoke)
	if err := json.Unmarshal(config, invoke); err != nil {
		return nil, err
	}
	route := l.server.NamedRoutes[invoke.Name]
	finished, begun := l.finished[invoke.Name]
	switch {
	case route == nil:
		return standIn{}, nil
	case finished:
		return invoke, nil
	case begun:
		return nil, fmt.Errorf("the routes nest too deeply: the named route %q invokes itself", invoke.Name)
	}
	l.finished[invoke.Name] = false
	err := l.loadRoute(route)
	l.finished[invoke.Name] = true
	return invoke, err
}

// standIn answers a request or lets it pass, as the handler that it replaces would.
type standIn struct{ module any }

func standInFor(name string, config json.RawMessage) (standIn, error) {
	info, err := caddy.GetModule("http.handlers." + name)
	if err != nil {
		return standIn{}, nil //nolint:nilerr // a plugin that this binary lacks is taken to let requests pass
	}
	module := info.New()
	if err := json.Unmarshal(config, module); err != nil {
		return standIn{}, fmt.Errorf("handler %s: %w", name, err)
	}
	return standIn{module}, nil
}

// StandsFor implements placement.StandIn.
func (s standIn) StandsFor() any { return s.module }

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (s standIn) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if placement.IsBackend(s.module) {
		return nil
	}
	return next.ServeHTTP(w, r)
}
