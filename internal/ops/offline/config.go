// Package offline loads a Caddy config without running it: Caddy's own matchers
// and rewrites, and our directives, but no listener, backend or Redis.
package offline

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/placement"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/risk"
)

// Config is a loaded config.
type Config struct {
	Prefix string
	Sites  []*Site

	ctx     caddy.Context
	app     *node.Config
	servers []*caddyhttp.Server
}

// Site is a directive, and its place in the config.
type Site struct {
	risk.Site
	Config directive.Config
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
	app := &parsed.Apps.Cache
	c := &Config{Prefix: app.WrittenPrefix(), ctx: ctx, app: app}
	if err := c.loadServers(parsed.Apps.HTTP.Servers); err != nil {
		return nil, err
	}
	if c.Sites == nil {
		return nil, errors.New("the config has no redis_cache directive")
	}
	return c, nil
}

// Postgres is the config's database, or nil, and what the table rules need of it.
func (c *Config) Postgres() (*postgres.Config, catalog.Needs) {
	var directives []*directive.Directive
	for _, site := range c.Sites {
		directives = append(directives, site.Directive)
	}
	return c.app.Postgres, node.NeedsOf(directives)
}

func (c *Config) loadServers(servers map[string]*caddyhttp.Server) error {
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		server := servers[name]
		l := loader{Config: c, server: server, finished: map[string]bool{}}
		if err := l.loadRoutes(server.Routes); err != nil {
			return err
		}
		c.servers = append(c.servers, server)
	}
	for site, places := range placement.Find[*Site](servers) {
		site.Places = places
		placement.DecisionsAt(places).Tell(site.Directive)
	}
	return nil
}

// quietContext can load modules, and has no apps.
func quietContext() (caddy.Context, error) {
	discard := caddy.BaseLog{WriterRaw: json.RawMessage(`{"output":"discard"}`)}
	return caddy.ProvisionContext(&caddy.Config{
		Admin:   &caddy.AdminConfig{Disabled: true},
		Logging: &caddy.Logging{Logs: map[string]*caddy.CustomLog{caddy.DefaultLoggerName: {BaseLog: discard}}},
	})
}

func (c *Config) addSite(handlerJSON []byte) (site *Site, err error) {
	site = new(Site)
	site.HasEvents = len(c.app.Events) > 0
	if err := json.Unmarshal(handlerJSON, &site.Config); err != nil {
		return nil, err
	}
	if site.Directive, err = directive.Compile(site.Config, c.app.HasRedis(), conf.Unexpanded); err != nil {
		return nil, err
	}
	c.Sites = append(c.Sites, site)
	return site, site.Directive.LoadMatchers(c.ctx)
}
