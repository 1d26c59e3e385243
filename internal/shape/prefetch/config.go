// Package prefetch fills a route's entries before clients ask for them.
package prefetch

import (
	"net/http"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
)

// Config is a route's prefetch block.
type Config struct {
	// A path for the next handler, or a URL, that lists the items. Without one, the request is made once.
	List string `json:"list,omitempty"`
	// The path of the array in the list's JSON. By default the body is the array.
	ListRows string `json:"list_rows,omitempty"`
	// The URL as clients ask for it, with {item.*} placeholders.
	Request string `json:"request,omitempty"`
	// Sent with each request; {env.X} is allowed.
	Headers http.Header `json:"headers,omitempty"`
	// Values for the params that clients get from a session or gate.
	Bind map[string]string `json:"bind,omitempty"`
	// The time between rounds.
	Every caddy.Duration `json:"every,omitempty"`
	// "peak" or "always", the default.
	During string `json:"during,omitempty"`
	// How many requests run at once. Default: 5.
	Batch int `json:"batch,omitempty"`

	At conf.Places `json:"-"`
}

// Parse reads the block.
func Parse(block conf.Line) (c *Config, err error) {
	c = &Config{Headers: http.Header{}}
	var bindings []string
	c.At, err = block.Parse(conf.Options{
		"list":    {Usage: "URL [JSON_PATH]", Min: 1, Max: 2, Set: c.setList},
		"request": conf.Text("URL", &c.Request),
		"header":  conf.Option{Usage: "NAME VALUE", Min: 2, Max: 2, Repeats: true, Set: c.addHeader}.Secret(),
		"bind":    conf.List("NAME=VALUE...", &bindings),
		"every":   conf.Period(&c.Every),
		"during":  conf.Word("peak|always", &c.During),
		"batch":   conf.Count(&c.Batch),
	})
	if err != nil {
		return nil, err
	}
	c.Bind, err = conf.Pairs(bindings)
	return c, c.At.Wrap("bind", 0, err)
}

func (c *Config) setList(line conf.Line) error {
	c.List = line.Args[0]
	if len(line.Args) > 1 {
		c.ListRows = line.Args[1]
	}
	return nil
}

func (c *Config) addHeader(line conf.Line) error {
	c.Headers.Add(line.Args[0], line.Args[1])
	return nil
}
