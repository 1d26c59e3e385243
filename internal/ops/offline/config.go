// Package offline loads a Caddy config without running it: Caddy's own matchers
// and rewrites, and our directives, but no listener, backend or Redis.
package offline

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node"
)

// Config is a loaded config.
type Config struct {
	Prefix string
	Sites  []*Site

	ctx      caddy.Context
	hasRedis bool
	servers  []*caddyhttp.Server
}

// Site is a directive, and its place in the config.
type Site struct {
	// Name is made of the hosts and paths that lead to it.
	Name      string
	Config    directive.Config
	Directive *directive.Directive
	// HasBackend says that some handler after the directive can answer.
	HasBackend bool
	place
}

// Load reads Caddy's JSON. The environment is not read, so no secret is needed.
func Load(configJSON []byte) (*Config, error) {
	var parsed struct {
		Apps struct {
			HTTP  caddyhttp.App `json:"http"`
			Cache node.Config   `json:"redis_cache"`
		}
	}
	if err := json.Unmarshal(configJSON, &parsed); err != nil {
		return nil, fmt.Errorf("reading the config: %w", err)
	}
	ctx, err := quietContext()
	if err != nil {
		return nil, err
	}
	app, servers := parsed.Apps.Cache, parsed.Apps.HTTP.Servers
	c := &Config{Prefix: app.WrittenPrefix(), ctx: ctx, hasRedis: app.HasRedis()}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		server := servers[name]
		if _, err := c.loadRoutes(server.Routes, place{server: server}); err != nil {
			return nil, err
		}
		c.servers = append(c.servers, server)
	}
	if c.Sites == nil {
		return nil, errors.New("the config has no redis_cache directive")
	}
	return c, nil
}

// quietContext can load modules, and has no apps.
func quietContext() (caddy.Context, error) {
	discard := caddy.BaseLog{WriterRaw: json.RawMessage(`{"output":"discard"}`)}
	return caddy.ProvisionContext(&caddy.Config{
		Admin:   &caddy.AdminConfig{Disabled: true},
		Logging: &caddy.Logging{Logs: map[string]*caddy.CustomLog{caddy.DefaultLoggerName: {BaseLog: discard}}},
	})
}

func (c *Config) addSite(handlerJSON []byte, at place) (site *Site, err error) {
	site = &Site{Name: strings.Join(slices.Concat(or(at.hosts, at.server.Listen), at.paths), " "), place: at}
	if err := json.Unmarshal(handlerJSON, &site.Config); err != nil {
		return nil, err
	}
	if site.Directive, err = directive.Compile(site.Config, c.hasRedis, conf.Unexpanded); err != nil {
		return nil, err
	}
	c.Sites = append(c.Sites, site)
	return site, site.Directive.LoadMatchers(c.ctx)
}

func or(texts, fallback []string) []string {
	if len(texts) > 0 {
		return texts
	}
	return fallback
}
