package postgres

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
)

const (
	defaultPublication = "redis_cache"
	defaultMaxLag      = caddy.Duration(2 * time.Second)
	leastMaxLag        = 10 * time.Millisecond
	longestName        = 63 // bytes; PostgreSQL cuts a longer name short
)

// Config names the database whose log purges the routes with table rules.
type Config struct {
	// URL is the primary's connection string, as pgx reads it. Its role needs REPLICATION.
	URL string `json:"url"`
	// Publication lists the tables whose changes are read. The default is redis_cache.
	Publication string `json:"publication,omitempty"`
	// MaxLag is how late a purge may be before the routes with table rules stop serving. The default is 2s.
	MaxLag caddy.Duration `json:"max_lag,omitempty"`

	at conf.Places
}

// Option is the word postgres of the global option.
func Option(into **Config) conf.Option {
	option := conf.Option{Usage: "URL [{ ... }]", Min: 1, Max: 1, Set: func(l conf.Line) (err error) {
		c := &Config{URL: l.Args[0]}
		*into = c
		c.at, err = l.Parse(conf.Options{
			"publication": conf.Text("NAME", &c.Publication),
			"max_lag":     conf.Period(&c.MaxLag),
		})
		return err
	}}
	return option.Secret().WithBlock()
}

// Settings are the values of a Config, once they are checked and their placeholders are expanded.
type Settings struct {
	Publication string
	MaxLag      time.Duration

	url string
}

// Settings checks the config, and fills in its defaults. No error quotes the URL.
func (c *Config) Settings(expand conf.Expander) (s Settings, err error) {
	s.MaxLag = time.Duration(cmp.Or(c.MaxLag, defaultMaxLag))
	if s.MaxLag < leastMaxLag {
		return s, c.at.Errorf("max_lag",
			"max_lag %s is too short: write %s or more, with a unit", s.MaxLag, leastMaxLag)
	}
	if s.Publication, err = expand(cmp.Or(c.Publication, defaultPublication)); err != nil {
		return s, c.at.Errorf("publication", "publication: %w", err)
	}
	if len(s.Publication) > longestName {
		return s, c.at.Errorf("publication",
			"publication %q is too long for PostgreSQL: write at most %d bytes", c.Publication, longestName)
	}
	s.url, err = expand(c.URL)
	if err == nil && !conf.UsesEnvironment(c.URL) {
		_, err = parseURL(s.url) // New checks one with {env.X}, which only the server's environment may have
	}
	if err != nil {
		return s, c.at.Errorf("", "postgres: %w", err)
	}
	return s, nil
}

// Fingerprint is equal for settings with the same database and publication. A reload then keeps the Feed.
func (s Settings) Fingerprint() string { return digest(s.url, s.Publication) }

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:12])
}
