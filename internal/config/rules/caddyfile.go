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
	const usage = "METHODS PATH, insert|update|table NAME... or column TABLE.COLUMN..."
	return conf.Each(usage, 2, into, func(line conf.Line) (Harmless, error) {
		names := strings.Split(strings.Join(line.Args[1:], "|"), "|")
		switch kind := strings.ToLower(line.Args[0]); kind {
		case "table", "update", "insert":
			tables := Harmless{Tables: names, UpdatesOnly: kind == "update", InsertsOnly: kind == "insert"}
			return tables, conf.Spaced(line.Args)
		case "column":
			return Harmless{Columns: names}, conf.Spaced(line.Args)
		}
		methods, path, rest, err := conf.MethodsAndPath(line.Args)
		if err == nil && len(rest) > 0 {
			err = fmt.Errorf("%q follows the path: write harmless METHODS PATH, one path to a line", rest[0])
		}
		return Harmless{Methods: methods, Path: path}, err
	})
}
