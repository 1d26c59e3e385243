// Package filter cuts one full response down to the rows and members that a request asks for.
package filter

import (
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
)

// Config is a route's filter block.
type Config struct {
	// The path of an array, or of one object. By default it is the body.
	Rows string `json:"rows,omitempty"`
	// The query name that lists the members to keep.
	Fields string `json:"fields,omitempty"`
	// Query names that keep the rows whose member of that name is equal.
	Where []string `json:"where,omitempty"`

	At conf.Places `json:"-"`
}

// Parse reads the block.
func Parse(block conf.Line) (c *Config, err error) {
	c = new(Config)
	c.At, err = block.Parse(conf.Options{
		"rows":   conf.Text("PATH", &c.Rows),
		"fields": conf.Text("QUERY_NAME", &c.Fields),
		"where":  conf.List("QUERY_NAME...", &c.Where),
	})
	return c, err
}

// Filter is a compiled Config.
type Filter struct {
	rows   jsonpath.Path
	fields string
	// Names are the query names that the filter takes for itself.
	Names []string
}

// Compile checks the config.
func (c *Config) Compile() (*Filter, error) {
	f := &Filter{fields: c.Fields, Names: slices.Clone(c.Where)}
	if slices.Contains(c.Where, c.Fields) {
		return nil, c.At.Errorf("where", "%q is in both fields and where: give each its own query name", c.Fields)
	}
	if c.Fields != "" {
		f.Names = append(f.Names, c.Fields)
	}
	if f.Names == nil {
		return nil, c.At.Errorf("", "filter has nothing to do: add a fields or a where line")
	}
	var err error
	f.rows, err = jsonpath.Parse(c.Rows)
	return f, c.At.Wrap("rows", 0, err)
}

// Cut is what one request asks of a filter.
type Cut struct {
	rows   jsonpath.Path
	fields []string
	where  map[string][]string // a repeated name keeps the rows that equal any of its values
}

// Take removes the filter's names from a query. The cut is nil if they ask for nothing.
func (f *Filter) Take(query string) (cut *Cut, rest string) {
	asked := Cut{rows: f.rows, where: map[string][]string{}}
	var kept []string
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name = unescape(name)
		value = unescape(value)
		switch {
		case !slices.Contains(f.Names, name):
			kept = append(kept, pair)
		case value == "":
		case name == f.fields:
			asked.fields = append(asked.fields, splitNames(value)...)
		default:
			asked.where[name] = append(asked.where[name], value)
		}
	}
	if asked.fields != nil || len(asked.where) > 0 {
		cut = &asked
	}
	return cut, strings.Join(kept, "&")
}

func splitNames(list string) (names []string) {
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

// Apply cuts a body down. One of another shape than expected is left as it is.
func (c *Cut) Apply(body []byte) []byte {
	document, valid := jsonpath.Document(body)
	rows, _ := c.rows.Find(document)
	if !valid || rows.Type != gjson.JSON {
		return body
	}
	before, after := jsonpath.Around(body, rows)
	out := make([]byte, 0, len(body))
	out = append(out, before...)
	if rows.IsObject() {
		out = c.appendRow(out, rows)
	} else {
		out = c.appendRows(out, rows)
	}
	out = append(out, after...)
	if len(out) < cap(out)/2 {
		return slices.Clone(out) // a slow client would keep the unused capacity alive
	}
	return out
}

func (c *Cut) appendRows(out []byte, rows gjson.Result) []byte {
	out = append(out, '[')
	for _, row := range rows.ForEach {
		if c.keeps(row) {
			out = separate(out)
			out = c.appendRow(out, row)
		}
	}
	return append(out, ']')
}

func (c *Cut) keeps(row gjson.Result) bool {
	for name, wanted := range c.where {
		member, _ := jsonpath.Member(row, name)
		if !member.Exists() && strings.Contains(name, ".") {
			member, _ = jsonpath.Path(strings.Split(name, ".")).Find(row)
		}
		if !slices.Contains(wanted, jsonpath.Text(member)) {
			return false
		}
	}
	return true
}

func (c *Cut) appendRow(out []byte, row gjson.Result) []byte {
	if c.fields == nil || !row.IsObject() {
		return append(out, strings.TrimSpace(row.Raw)...)
	}
	out = append(out, '{')
	for name, value := range row.ForEach {
		if slices.Contains(c.fields, name.Str) {
			out = separate(out)
			out = append(out, name.Raw...)
			out = append(out, ':')
			out = append(out, value.Raw...)
		}
	}
	return append(out, '}')
}

// separate adds a comma, unless an array or object has just been opened.
func separate(out []byte) []byte {
	if last := out[len(out)-1]; last == '[' || last == '{' {
		return out
	}
	return append(out, ',')
}
