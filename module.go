// Package rediscache is a Caddy module that gives an API a Redis cache:
// read-through, purged by the writes and events that the configuration names.
package rediscache

import (
	"context"
	"errors"
	"sync"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node"
	"github.com/caddyrediscache/caddy-redis-cache/internal/pipeline"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

const appName = "redis_cache"

func init() {
	caddy.RegisterModule(new(App))
	caddy.RegisterModule(new(Handler))
}

// App is the store that all redis_cache handlers of a Caddy share. With no
// Redis configured, it is this process's memory alone.
type App struct {
	// The URL of one Redis server, in go-redis's form; {env.X} is allowed.
	URL string `json:"url,omitempty"`
	// Or that of a Sentinel, with ?master_name=NAME and &addr= for each further one.
	Sentinel string `json:"sentinel,omitempty"`
	// Or that of a Cluster node, with ?addr= for each further one.
	Cluster string `json:"cluster,omitempty"`
	// The files for a rediss:// URL. Default: the system's roots.
	TLS *redisconn.TLSFiles `json:"tls,omitempty"`
	// What precedes each key and channel; it may be empty. Default: "cache:".
	Prefix *string `json:"prefix,omitempty"`
	// The longest wait for one answer from Redis. Default: 250ms.
	Timeout caddy.Duration `json:"timeout,omitempty"`
	// The bytes of the in-process tier; 0 turns it off. Default: 64 MiB.
	Memory *int64 `json:"memory,omitempty"`
	// The bytes of all bodies in flight in the process. Default: 128 MiB, or 4 times the largest max_body.
	Buffers int64 `json:"buffers,omitempty"`
	// Where events come from.
	Events []events.Source `json:"events,omitempty"`
	// The database whose log fires the table rules.
	Postgres *postgres.Config `json:"postgres,omitempty"`

	at conf.Places

	ctx      caddy.Context
	handle   *node.Handle
	handlers []*Handler
	ready    sync.Once
	stop     context.CancelFunc
}

// CaddyModule implements caddy.Module.
func (*App) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: appName, New: func() caddy.Module { return new(App) }}
}

func (a *App) config() *node.Config {
	return &node.Config{
		URL:      a.URL,
		Sentinel: a.Sentinel,
		Cluster:  a.Cluster,
		TLS:      a.TLS,
		Prefix:   a.Prefix,
		Timeout:  a.Timeout,
		Memory:   a.Memory,
		Buffers:  a.Buffers,
		Events:   a.Events,
		Postgres: a.Postgres,
		At:       a.at,
	}
}

// Provision implements caddy.Provisioner. It takes over the store of the config before, if that is the same.
func (a *App) Provision(ctx caddy.Context) error {
	settings, err := a.config().Settings(conf.FromEnvironment)
	if err != nil {
		return err
	}
	a.ctx = ctx
	a.handle, err = node.Acquire(settings, ctx.Logger(), ctx.GetMetricsRegistry())
	return err
}

func (a *App) add(h *Handler) *pipeline.Pipeline {
	a.handlers = append(a.handlers, h)
	a.handle.Node.Add(h.directive)
	return pipeline.New(h.directive, a.handle.Node)
}

// prepare runs before the first request, which may come before Start: Caddy starts its apps in any order.
func (a *App) prepare() {
	a.ready.Do(func() {
		sites := identify(a.ctx, a.handlers)
		a.handle.Connect()
		a.handle.Adopt(sites)
		for _, tokens := range a.verifiers() {
			tokens.Start()
		}
	})
}

func (a *App) verifiers() (all []*jwt.Verifier) {
	for _, h := range a.handlers {
		if h.directive.Tokens != nil {
			all = append(all, h.directive.Tokens)
		}
	}
	return all
}

// Start implements caddy.App.
func (a *App) Start() error {
	a.prepare()
	var ctx context.Context
	ctx, a.stop = context.WithCancel(a.handle.Node.Background.Context())
	a.handle.Start(ctx)
	for _, h := range a.handlers {
		h.pipeline.Prefetch(ctx, h.server)
	}
	return nil
}

// Stop implements caddy.App.
func (a *App) Stop() error {
	a.stop()
	return nil
}

// Cleanup implements caddy.CleanerUpper.
func (a *App) Cleanup() error {
	if a.handle == nil {
		return nil
	}
	err := a.handle.Release()
	for _, tokens := range a.verifiers() {
		err = errors.Join(err, tokens.Close())
	}
	return err
}

var (
	_ caddy.App          = (*App)(nil)
	_ caddy.Provisioner  = (*App)(nil)
	_ caddy.CleanerUpper = (*App)(nil)
)
