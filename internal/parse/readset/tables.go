package readset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Listing is one purge_on reads line: the tables that the backend queries for each response, and keeps no copy of.
type Listing struct {
	Names  keys.Globs
	Except keys.Globs
}

var tableName = regexp.MustCompile(`^[^.,={}"?\\]+(\.[^.,={}"?\\]+)?$`)

// Check refuses a line that names no table, or something that cannot be one.
func (l Listing) Check() error {
	if len(l.Names) == 0 || l.Except != nil && len(l.Except) == 0 {
		return errors.New("a table's name is missing: write purge_on reads NAME... [except NAME...]")
	}
	for _, name := range slices.Concat(l.Names, l.Except) {
		if !tableName.MatchString(name) {
			return fmt.Errorf("%q is not a table: write NAME or SCHEMA.NAME without quotes or commas; * is any text",
				name)
		}
	}
	return nil
}

// Lists reports whether one of the lines lists a table, which is given by all the names that a rule may call it.
func Lists(listings []Listing, names []string) bool {
	return slices.ContainsFunc(listings, func(l Listing) bool {
		return slices.ContainsFunc(names, l.names) && !slices.ContainsFunc(names, l.Except.Match)
	})
}

// names keeps a glob without a schema from matching one, or p* would list each table of the schema public.
func (l Listing) names(table string) bool {
	return slices.ContainsFunc(l.Names, func(glob string) bool {
		return strings.Contains(glob, ".") == strings.Contains(table, ".") && keys.Globs{glob}.Match(table)
	})
}
