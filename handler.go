package rediscache

import (
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/gate"
	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt"
	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/session"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/enqueue"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/purgereq"
	"github.com/caddyrediscache/caddy-redis-cache/internal/pipeline"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// Handler caches the responses of the handler after it, and purges them on the writes that pass through.
type Handler struct {
	// The settings of each route that does not have its own.
	Defaults route.Settings `json:"defaults,omitzero"`
	// The first that matches wins. With none, every URL is one route, keyed by host, path and query.
	Routes []route.Config `json:"routes,omitempty"`
	// Rules of each route and gate, for the writes, events and changes to tables that fire none of its own.
	PurgeOn []invalidate.Rule `json:"purge_on,omitempty"`
	// The writes and changes that fire none of those rules.
	Harmless []rules.Harmless `json:"harmless,omitempty"`
	// The backend's express-session store, in the same Redis.
	Session *session.Config `json:"session,omitempty"`
	// How to verify the tokens whose claims {jwt.*} reads.
	JWT *jwt.Config `json:"jwt,omitempty"`
	// Cached auth checks, asked in order before anything else.
	Gates []gate.Config `json:"gates,omitempty"`
	// Jobs to push after successful writes.
	Enqueue []enqueue.Config `json:"enqueue,omitempty"`
	// Further response headers that name groups, such as Cache-Tags.
	GroupsFrom []string `json:"groups_from,omitempty"`
	// Who may send PURGE and BAN. Default: both go to the backend, as other writes do.
	PurgeRequests *purgereq.Config `json:"purge_requests,omitempty"`
	// "original": patterns and the default key see the path that the client sent, before Caddy's rewrites.
	Paths string `json:"paths,omitempty"`
	// Tells apart directives that are written alike. Those with the same config and upstreams in
	// different servers are taken for the addresses of one site, and purge each other.
	Occurrence int `json:"occurrence,omitempty"`

	app       *App
	server    *caddyhttp.Server
	directive *directive.Directive
	pipeline  *pipeline.Pipeline
}

// CaddyModule implements caddy.Module.
func (*Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.redis_cache", New: func() caddy.Module { return new(Handler) }}
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	h.app.prepare()
	return h.pipeline.ServeHTTP(w, r, next)
}

func (h *Handler) compile(app *node.Config, expand conf.Expander) (*directive.Directive, error) {
	config := directive.Config{
		Defaults:      h.Defaults,
		Routes:        h.Routes,
		Session:       h.Session,
		Gates:         h.Gates,
		Enqueue:       h.Enqueue,
		PurgeOn:       h.PurgeOn,
		Harmless:      h.Harmless,
		Paths:         h.Paths,
		JWT:           h.JWT,
		GroupsFrom:    h.GroupsFrom,
		PurgeRequests: h.PurgeRequests,
	}
	d, err := directive.Compile(config, app.HasRedis(), expand)
	if err != nil {
		return nil, err
	}
	return d, directive.CheckPostgres(config, app.Postgres != nil)
}

// Provision implements caddy.Provisioner.
func (h *Handler) Provision(ctx caddy.Context) error {
	app, err := ctx.App(appName)
	if err != nil {
		return err
	}
	h.app = app.(*App)
	h.server, _ = ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if h.directive, err = h.compile(h.app.config(), conf.FromEnvironment); err != nil {
		return err
	}
	if err := h.directive.LoadMatchers(ctx); err != nil {
		return err
	}
	if tokens := h.directive.Tokens; tokens != nil {
		if err := tokens.Open(h.app.handle.Node.Telemetry); err != nil {
			return err
		}
	}
	h.pipeline = h.app.add(h)
	return nil
}

var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
