package purgereq

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
)

var errNoMatcher = errors.New("without a matcher anyone could purge: " +
	"say who may, as in purge_requests remote_ip 10.0.0.0/8")

// Config is a directive's purge_requests line.
type Config struct {
	// Caddy's matchers, all of which a PURGE or BAN must meet. There must be one.
	MatchRaw caddy.ModuleMap `json:"match,omitempty" caddy:"namespace=http.matchers"`
}

// Option is the Caddyfile word. The helper knows the site's named matchers.
func Option(into **Config, helper httpcaddyfile.Helper) conf.Option {
	set := func(line conf.Line) (err error) {
		*into = new(Config)
		(*into).MatchRaw, err = matchersOf(line, helper)
		return err
	}
	return conf.Option{Usage: "MATCHER", Max: conf.Many, Block: true, Set: set}
}

func matchersOf(line conf.Line, helper httpcaddyfile.Helper) (caddy.ModuleMap, error) {
	d := caddyfile.NewDispenser(line.Tokens)
	d.Next()
	switch {
	case len(line.Args) > 0 && line.Args[0] == "*":
		return nil, errNoMatcher
	case len(line.Args) > 0 && isAddress(line.Args[0]):
		return nil, fmt.Errorf("%[1]s is no matcher: write remote_ip %[1]s", line.Args[0])
	case len(line.Args) == 0 || !isMatcherToken(line.Args[0]):
		return caddyhttp.ParseCaddyfileNestedMatcherSet(d)
	case len(line.Tokens) > 2:
		return nil, fmt.Errorf("nothing can follow %s: put all the matchers in one block or one @name", line.Args[0])
	}
	matchers, _, err := helper.WithDispenser(d).MatcherToken()
	return matchers, err
}

func isAddress(arg string) bool {
	_, err := caddyhttp.CIDRExpressionToPrefix(arg)
	return err == nil
}

func isMatcherToken(arg string) bool {
	return strings.HasPrefix(arg, "@") || strings.HasPrefix(arg, "/")
}

// Check refuses a config that would let anyone purge.
func (c *Config) Check() error {
	if len(c.MatchRaw) == 0 {
		return fmt.Errorf("purge_requests: %w", errNoMatcher)
	}
	for _, name := range slices.Sorted(maps.Keys(c.MatchRaw)) {
		if slices.Contains([]string{"null", "{}", "[]", `""`}, string(c.MatchRaw[name])) {
			return fmt.Errorf("purge_requests: %s has no arguments, and %w", name, errNoMatcher)
		}
	}
	return nil
}
