package node

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

const (
	defaultPrefix  = "cache:"
	defaultTimeout = caddy.Duration(250 * time.Millisecond)
	defaultMemory  = int64(64 << 20)
	leastMemory    = 1 << 10 // less is a number that has lost its unit
)

// Config is the global option. It reads the same JSON as the app.
type Config struct {
	URL      string
	Sentinel string
	Cluster  string
	TLS      *redisconn.TLSFiles
	Prefix   *string
	Timeout  caddy.Duration
	Memory   *int64
	Buffers  int64
	Events   []events.Source
	Postgres *postgres.Config

	At conf.Places `json:"-"`
}

// Settings are the global option's, checked and expanded.
type Settings struct {
	Address redisconn.Address // without a Mode for the in-process store
	Prefix  string
	Timeout time.Duration
	Memory  int64
	Buffers int64 // 0 for the default
	Sources []events.Source
	// Postgres is nil without a database.
	Postgres *postgres.Settings
}

// HasRedis reports whether the config names a Redis.
func (c *Config) HasRedis() bool { return c.URL+c.Sentinel+c.Cluster != "" }

// WrittenPrefix is the prefix before {env.X} is expanded.
func (c *Config) WrittenPrefix() string { return *cmp.Or(c.Prefix, new(defaultPrefix)) }

// Settings checks the config, and fills in its defaults.
func (c *Config) Settings(expand conf.Expander) (s Settings, err error) {
	s.Timeout = time.Duration(cmp.Or(c.Timeout, defaultTimeout))
	s.Memory = *cmp.Or(c.Memory, new(defaultMemory))
	s.Buffers = c.Buffers
	if s.Prefix, err = expand(c.WrittenPrefix()); err != nil {
		return s, c.At.Errorf("prefix", "prefix: %w", err)
	}
	if err := cmp.Or(c.checkRanges(s), c.checkNeedsRedis(s)); err != nil {
		return s, err
	}
	if s.Sources, err = c.sources(expand); err != nil {
		return s, err
	}
	if c.Postgres != nil {
		database, err := c.Postgres.Settings(expand)
		if err != nil {
			return s, err
		}
		s.Postgres = &database
	}
	s.Address, err = c.address(expand)
	return s, err
}

func (c *Config) checkRanges(s Settings) error {
	switch {
	case strings.ContainsAny(s.Prefix, "{}"):
		return c.At.Errorf("prefix",
			"prefix %q holds a brace, which would put all keys in one Cluster slot: take it out", c.WrittenPrefix())
	case s.Timeout < time.Millisecond:
		return c.At.Errorf("timeout", "timeout %s is too short: write 1ms or more, with a unit", s.Timeout)
	case s.Memory != 0 && s.Memory < leastMemory:
		return c.At.Errorf("memory", "memory of %d bytes would hold nothing: write 1KiB or more, as in 64MiB", s.Memory)
	case s.Buffers != 0 && s.Buffers < leastMemory:
		return c.At.Errorf("buffers", "buffers of %d bytes would hold nothing: write a size such as 128MiB", s.Buffers)
	}
	return nil
}

func (c *Config) checkNeedsRedis(s Settings) error {
	var word string
	switch {
	case c.HasRedis():
		return nil
	case len(c.Events) > 0:
		word = "events"
	case c.TLS != nil:
		word = "tls"
	case s.Memory == 0:
		word = "memory"
	default:
		return nil
	}
	return c.At.Errorf(word, "this %s line needs Redis: add a url line, or take it out", word)
}

func (c *Config) sources(expand conf.Expander) (sources []events.Source, _ error) {
	seen := map[string]bool{} // as written, since the stand-ins of any two {env.X} are alike
	for i, written := range c.Events {
		source, err := written.Expanded(expand)
		if seen[written.String()] {
			err = fmt.Errorf("%s %s is given twice: keep one", written.Kind, written.Name)
		}
		if err != nil {
			return nil, c.At.Wrap("events", i, fmt.Errorf("events: %w", err))
		}
		seen[written.String()] = true
		sources = append(sources, source)
	}
	return sources, nil
}

func (c *Config) address(expand conf.Expander) (address redisconn.Address, err error) {
	given := slices.DeleteFunc([]redisconn.Address{
		{Mode: redisconn.Standalone, URL: c.URL, TLS: c.TLS},
		{Mode: redisconn.Sentinel, URL: c.Sentinel, TLS: c.TLS},
		{Mode: redisconn.Cluster, URL: c.Cluster, TLS: c.TLS},
	}, func(a redisconn.Address) bool { return a.URL == "" })
	if len(given) == 0 {
		return address, nil
	}
	address = given[0]
	if len(given) > 1 {
		second := given[1].Mode
		return address, c.At.Errorf(string(second), "%s and %s are both given: keep one", address.Mode, second)
	}
	address.URL, err = expand(given[0].URL)
	if err == nil && !conf.UsesEnvironment(given[0].URL) {
		err = address.Check() // else Acquire does, once the environment is that of the server
	}
	return address, c.At.Wrap(string(address.Mode), 0, err)
}
