package rules

import (
	"errors"
	"fmt"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// OutsideOption is the Caddyfile word purge_on outside the routes.
func OutsideOption(into *[]invalidate.Rule) conf.Option {
	option := invalidate.RuleOption(into)
	addRule := option.Set
	option.Min = 1
	option.Set = func(line conf.Line) error {
		if line.Off() {
			return errors.New("off belongs in a route or gate, which then takes no rule from out here")
		}
		return addRule(line)
	}
	return option
}

// HarmlessOption is the Caddyfile word harmless.
func HarmlessOption(into *[]Harmless) conf.Option {
	return conf.Each("METHODS PATH, table NAME... or update NAME...", 2, into, func(line conf.Line) (Harmless, error) {
		if kind := strings.ToLower(line.Args[0]); kind == "table" || kind == "update" {
			names := strings.Split(strings.Join(line.Args[1:], "|"), "|")
			return Harmless{Tables: names, UpdatesOnly: kind == "update"}, conf.Spaced(line.Args)
		}
		methods, path, rest, err := conf.MethodsAndPath(line.Args)
		if err == nil && len(rest) > 0 {
			err = fmt.Errorf("%q follows the path: write harmless METHODS PATH, one path to a line", rest[0])
		}
		return Harmless{Methods: methods, Path: path}, err
	})
}
