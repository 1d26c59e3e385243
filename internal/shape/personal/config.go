// Package personal stores a list of rows as a part that all viewers share and
// a part for each viewer, so that a write purges only the part that it changed.
package personal

import (
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
)

// Config is a route's personal block.
type Config struct {
	// The placeholder of the viewer's account, which becomes the param "account".
	Account string `json:"account,omitempty"`
	// The member of a row that holds its account, or null in a shared row.
	Owner string `json:"owner,omitempty"`
	// The members that the backend sorts by; a leading "-" descends.
	Sort []string `json:"sort,omitempty"`
	// The path of the array. By default the body is the array.
	Rows string `json:"rows,omitempty"`

	At conf.Places `json:"-"`
}

// Parse reads the block.
func Parse(block conf.Line) (c *Config, err error) {
	c = new(Config)
	c.At, err = block.Parse(conf.Options{
		"account": conf.Text("PLACEHOLDER", &c.Account),
		"owner":   conf.Text("MEMBER", &c.Owner),
		"sort":    conf.List("[-]MEMBER...", &c.Sort),
		"rows":    conf.Text("PATH", &c.Rows),
	})
	return c, err
}

// Layout is a compiled Config.
type Layout struct {
	owner   jsonpath.Path
	rows    jsonpath.Path
	columns []column
}

// Compile checks the config.
func (c *Config) Compile() (_ *Layout, err error) {
	if c.Account == "" || c.Owner == "" {
		return nil, c.At.Errorf("",
			"personal needs an account and an owner line, as in account {session.id} and owner userId")
	}
	layout := new(Layout)
	for _, word := range c.Sort {
		member, descends := strings.CutPrefix(word, "-")
		path, err := jsonpath.Parse(member)
		if err != nil || member == "" || strings.Contains(member, ",") {
			return nil, c.At.Errorf("sort",
				"sort %q is not a member: write names with spaces between them, as in sort -pinned due id", word)
		}
		layout.columns = append(layout.columns, column{path: path, descends: descends})
	}
	if layout.owner, err = jsonpath.Parse(c.Owner); err != nil {
		return nil, c.At.Wrap("owner", 0, err)
	}
	if layout.rows, err = jsonpath.Parse(c.Rows); err != nil {
		return nil, c.At.Wrap("rows", 0, err)
	}
	return layout, nil
}

// SharedSuffices reports whether a viewer needs no part of their own: one
// without an account, when nothing lies outside the rows.
func (l *Layout) SharedSuffices(account string) bool { return account == "" && l.rows == nil }
