package prefetch

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	defaultBatch = 5
	maxBatch     = 1000
	minEvery     = 100 * time.Millisecond
)

var itemPattern = regexp.MustCompile(`\{item\.[^{}]*\}`)

// Plan is a compiled Config.
type Plan struct {
	Every    time.Duration
	PeakOnly bool

	list    *backend.Endpoint
	rows    jsonpath.Path
	request backend.Endpoint
	params  keys.Params // of the request
	header  http.Header
	bind    map[string]keys.Source
	batch   int
}

// Compile checks the config for a route with these params.
func (c *Config) Compile(params keys.Params, hasPeak bool, expand conf.Expander) (*Plan, error) {
	p := &Plan{
		Every:    time.Duration(c.Every),
		PeakOnly: c.During == "peak",
		header:   http.Header{},
		bind:     map[string]keys.Source{},
		batch:    cmp.Or(c.Batch, defaultBatch),
	}
	switch {
	case c.Request == "":
		return nil, c.At.Errorf("",
			"prefetch has no request: add one, as in request https://api.example.com/plan?id={item.id}")
	case p.Every < minEvery:
		return nil, c.At.Errorf("every",
			"prefetch needs the time between rounds, %s or more: write a line such as every 1m", minEvery)
	case !slices.Contains([]string{"", "peak", "always"}, c.During):
		return nil, c.At.Errorf("during", "during %q is unknown: write peak or always", c.During)
	case p.PeakOnly && !hasPeak:
		return nil, c.At.Errorf("during", "during peak would never run: give the route a peak line")
	case p.batch < 1 || p.batch > maxBatch:
		return nil, c.At.Errorf("batch", "batch %d is out of range: write 1 to %d", p.batch, maxBatch)
	}
	return p, cmp.Or(
		c.At.Wrap("list", 0, p.compileList(c, expand)),
		c.At.Wrap("request", 0, p.compileRequest(c, expand)),
		c.At.Wrap("header", 0, p.compileHeaders(c, expand)),
		c.At.Wrap("bind", 0, p.compileBindings(c, params)),
	)
}

func (p *Plan) compileList(c *Config, expand conf.Expander) (err error) {
	if c.List == "" {
		return nil
	}
	var params keys.Params
	list, err := backend.ParseEndpoint(c.List, &params, keys.FromItem, expand)
	if err != nil {
		return fmt.Errorf("prefetch list: %w", err)
	}
	if params != nil {
		return fmt.Errorf("prefetch list: %q has a placeholder: write a fixed URL", c.List)
	}
	p.list = &list
	p.rows, err = jsonpath.Parse(c.ListRows)
	return err
}

func (p *Plan) compileRequest(c *Config, expand conf.Expander) (err error) {
	// Numbered, since the last words of {item.school.id} and {item.class.id} would clash.
	numbered := itemPattern.ReplaceAllStringFunc(c.Request, func(placeholder string) string {
		name := "item" + strconv.Itoa(len(p.params))
		err = cmp.Or(err, p.params.Declare(name, placeholder, "", "", keys.FromItem))
		return "{param." + name + "}"
	})
	if err == nil {
		p.request, err = backend.ParseEndpoint(numbered, &p.params, keys.FromItem, expand)
	}
	switch {
	case err != nil:
		return fmt.Errorf("prefetch request: %s", strings.ReplaceAll(err.Error(), numbered, c.Request))
	case !p.request.Remote:
		return fmt.Errorf("prefetch request %q lacks the scheme and host that clients use: write https://HOST%s",
			c.Request, c.Request)
	case p.params != nil && c.List == "":
		return fmt.Errorf("prefetch request %q reads an item, but there are none: add a list line", c.Request)
	}
	return nil
}

func (p *Plan) compileHeaders(c *Config, expand conf.Expander) error {
	for name, texts := range c.Headers {
		for _, text := range texts {
			value, err := expand(text)
			if err != nil {
				return fmt.Errorf("prefetch header %s: %w", name, err)
			}
			valid := httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value)
			if !valid || strings.Contains(text, "{item.") {
				return fmt.Errorf("prefetch header %q is not valid: "+
					"write a name without a colon, and a fixed value or {env.X}", name)
			}
			p.header.Add(name, value)
		}
	}
	return nil
}

func (p *Plan) compileBindings(c *Config, params keys.Params) (err error) {
	for _, name := range slices.Sorted(maps.Keys(c.Bind)) {
		if params.Index(name) < 0 {
			return fmt.Errorf("prefetch binds %q, which is no param of the route: bind one of %v",
				name, params.Names())
		}
		if p.bind[name], err = keys.ParseSource(c.Bind[name], keys.FromItem|keys.FromLiteral, nil); err != nil {
			return fmt.Errorf("prefetch bind: %w", err)
		}
		if p.bind[name].Kind() == keys.FromItem && c.List == "" {
			return fmt.Errorf("prefetch bind %s reads an item, but there are none: add a list line", name)
		}
	}
	for _, param := range params {
		_, bound := p.bind[param.Name]
		fromLogin := param.Source.Kind()&(keys.FromLogin|keys.FromGate) != 0
		if fromLogin && !bound && !param.Optional && param.Default == "" {
			return fmt.Errorf("prefetch has no session, token or gate to take %q from: add bind %s={item.MEMBER}",
				param.Name, param.Name)
		}
	}
	return nil
}
