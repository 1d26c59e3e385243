// Package rediscache is a Caddy module that gives an API a Redis cache:
// read-through, purged by the writes and events that the configuration names.
package rediscache

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/process"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	appName = "redis_cache"

	defaultTimeout = caddy.Duration(250 * time.Millisecond)
	defaultMemory  = int64(64 << 20)
	leastMemory    = 1 << 10 // less is a number that has lost its unit
)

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
	// Where events come from.
	Events []invalidate.Source `json:"events,omitempty"`

	at conf.Places

	ctx      caddy.Context
	tenancy  *process.Tenancy
	handlers []*Handler
	ready    sync.Once
	stop     context.CancelFunc
}

// CaddyModule implements caddy.Module.
func (*App) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: appName, New: func() caddy.Module { return new(App) }}
}

func (a *App) hasRedis() bool { return a.URL+a.Sentinel+a.Cluster != "" }

// settings checks the config, and fills in its defaults.
func (a *App) settings(expand conf.Expander) (s process.Settings, err error) {
	s.Timeout, s.Memory = time.Duration(cmp.Or(a.Timeout, defaultTimeout)), *cmp.Or(a.Memory, new(defaultMemory))
	prefix := *cmp.Or(a.Prefix, new(directive.DefaultPrefix))
	if s.Prefix, err = expand(prefix); err != nil {
		return s, a.at.Errorf("prefix", "prefix: %w", err)
	}
	switch {
	case strings.ContainsAny(s.Prefix, "{}"):
		return s, a.at.Errorf("prefix", "prefix %q holds a brace, which would put all keys in one Cluster slot: take it out", prefix)
	case s.Timeout < time.Millisecond:
		return s, a.at.Errorf("timeout", "timeout %s is too short: write 1ms or more, with a unit", s.Timeout)
	case s.Memory != 0 && s.Memory < leastMemory:
		return s, a.at.Errorf("memory", "memory of %d bytes would hold nothing: write 1KiB or more, as in 64MiB", s.Memory)
	}
	for word, used := range map[string]bool{"events": len(a.Events) > 0, "tls": a.TLS != nil, "memory": s.Memory == 0} {
		if used && !a.hasRedis() {
			return s, a.at.Errorf(word, "this %s line needs Redis: add a url line, or take it out", word)
		}
	}
	if s.Sources, err = a.sources(expand); err == nil {
		s.Address, err = a.address(expand)
	}
	return s, err
}

func (a *App) sources(expand conf.Expander) (sources []invalidate.Source, _ error) {
	for i, written := range a.Events {
		source, err := written.Expanded(expand)
		// As written, since the stand-ins of any two {env.X} are alike.
		if slices.ContainsFunc(a.Events[:i], func(other invalidate.Source) bool { return other.String() == written.String() }) {
			err = fmt.Errorf("%s %s is given twice: keep one", written.Kind, written.Name)
		}
		if err != nil {
			return nil, a.at.Wrap("events", i, fmt.Errorf("events: %w", err))
		}
		sources = append(sources, source)
	}
	return sources, nil
}

func (a *App) address(expand conf.Expander) (address redisconn.Address, err error) {
	for _, given := range []redisconn.Address{{Mode: redisconn.Standalone, URL: a.URL}, {Mode: redisconn.Sentinel, URL: a.Sentinel}, {Mode: redisconn.Cluster, URL: a.Cluster}} {
		if given.URL == "" {
			continue
		}
		if address.Mode != "" {
			return address, a.at.Errorf(string(given.Mode), "%s and %s are both given: keep one", address.Mode, given.Mode)
		}
		address, address.TLS = given, a.TLS
		if address.URL, err = expand(given.URL); err == nil && !conf.UsesEnvironment(given.URL) {
			err = address.Check() // else Provision does, once the environment is that of the server
		}
	}
	return address, a.at.Wrap(string(address.Mode), 0, err)
}

// Provision implements caddy.Provisioner. It takes over the store of the config before, if that is the same.
func (a *App) Provision(ctx caddy.Context) error {
	settings, err := a.settings(conf.FromEnvironment)
	if err != nil {
		return err
	}
	a.ctx = ctx
	a.tenancy, err = process.Rent(settings, ctx.Logger(), ctx.GetMetricsRegistry())
	return err
}

func (a *App) add(h *Handler, d *directive.Directive) {
	a.handlers = append(a.handlers, h)
	a.tenancy.Node.Add(d)
}

// prepare runs before the first request, which may come before Start: Caddy starts its apps in any order.
func (a *App) prepare() {
	a.ready.Do(func() {
		identify(a.ctx, a.handlers)
		a.tenancy.Connect()
	})
}

// Start implements caddy.App.
func (a *App) Start() error {
	a.prepare()
	var ctx context.Context
	ctx, a.stop = context.WithCancel(context.Background())
	a.tenancy.Start(ctx)
	for _, h := range a.handlers {
		h.directive.Prefetch(ctx, h.server)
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
	if a.tenancy == nil {
		return nil
	}
	return a.tenancy.End()
}

var (
	_ caddy.App          = (*App)(nil)
	_ caddy.Provisioner  = (*App)(nil)
	_ caddy.CleanerUpper = (*App)(nil)
)
