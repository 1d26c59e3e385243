// Package directive is one redis_cache directive at work: its routes, gates and
// jobs, and the steps that a request takes through them.
package directive

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/gate"
	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/session"
	"github.com/caddyrediscache/caddy-redis-cache/internal/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/enqueue"
	"github.com/caddyrediscache/caddy-redis-cache/internal/route"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Config is the body of a directive. It reads the same JSON as the handler.
type Config struct {
	Defaults route.Settings
	Routes   []route.Config
	Session  *session.Config
	Gates    []gate.Config
	Enqueue  []enqueue.Config
}

// Directive is a compiled Config.
type Directive struct {
	Routes   []*Route
	Gates    []*Gate
	Sessions *session.Sessions
	Queues   []*enqueue.Queue
	// Targets are those of the routes and gates.
	Targets []*invalidate.Target

	table       keys.Table
	credentials keys.Credentials // what any route counts as one
	maxBody     int64
	purgeAgain  time.Duration
	node        *Node
}

// Route is a route and its meter.
type Route struct {
	*route.Route
	meter
	browserVary   string
	byCredentials bool // they select its response
}

// Gate is a gate and its meter.
type Gate struct {
	*gate.Gate
	meter
	answerRead bool // by some placeholder
}

// Compile checks a directive. It needs no running Caddy.
func Compile(c Config, hasRedis bool, expand conf.Expander) (*Directive, error) {
	d := &Directive{
		credentials: keys.Credentials{Headers: credentialHeaders(c), IgnoredCookies: c.Defaults.Ignore.Cookie},
		maxBody:     cmp.Or(c.Defaults.MaxBody, route.DefaultMaxBody), purgeAgain: time.Duration(c.Defaults.PurgeAgain),
	}
	around := &route.Surroundings{Expand: expand, HasSession: c.Session != nil, Gates: map[string]bool{}}
	if err := cmp.Or(route.CheckDefaults(c.Defaults), needsRedis(c, hasRedis)); err != nil {
		return nil, err
	}
	for _, step := range []func(Config, *route.Surroundings) error{d.compileGates, d.compileRoutes, d.compileSession, d.compileQueues} {
		if err := step(c, around); err != nil {
			return nil, err
		}
	}
	for _, g := range d.Gates {
		g.answerRead = around.Gates[g.Config.Name]
	}
	return d, nil
}

func credentialHeaders(c Config) []string {
	names := slices.Clone(c.Defaults.Credentials)
	for _, r := range c.Routes {
		names = append(names, r.Credentials...)
	}
	for _, g := range c.Gates {
		names = append(names, g.Credentials...)
	}
	return slices.Compact(slices.Sorted(slices.Values(strings.Fields(strings.ToLower(strings.Join(names, " "))))))
}

func needsRedis(c Config, hasRedis bool) error {
	for word, used := range map[string]bool{"session": c.Session != nil, "enqueue": len(c.Enqueue) > 0} {
		if used && !hasRedis {
			return c.Defaults.At.Errorf(word, "%s needs Redis: give the global option redis_cache a url", word)
		}
	}
	return nil
}

func (d *Directive) compileGates(c Config, around *route.Surroundings) error {
	for _, config := range c.Gates {
		g, err := gate.Compile(config, d.credentials.Headers, around)
		if err != nil {
			return err
		}
		d.Gates, d.Targets = append(d.Gates, &Gate{Gate: g}), append(d.Targets, &g.Target)
	}
	for _, g := range d.Gates {
		if err := around.AddRules(&g.Target, g.Config.PurgeOn, g.Config.At); err != nil {
			return fmt.Errorf("gate %s: %w", g.Config.Name, err)
		}
	}
	return nil
}

func (d *Directive) compileRoutes(c Config, around *route.Surroundings) error {
	if len(c.Routes) == 0 {
		return d.addRoute(route.EveryURL(c.Defaults, around))
	}
	for _, config := range c.Routes {
		if err := d.addRoute(route.Compile(config, c.Defaults, around)); err != nil {
			return err
		}
	}
	return nil
}

func (d *Directive) addRoute(r *route.Route, err error) error {
	if err != nil {
		return err
	}
	c := &r.Config
	if slices.ContainsFunc(d.Targets, func(t *invalidate.Target) bool { return t.Code == c.Code }) {
		return c.At.Errorf("code", "route %s: code %q is taken in this directive: give the route a code line of its own", c.Path, c.Code)
	}
	if gates := d.GatesOf(r); c.BrowserCache == "public" && (gates != nil || slices.ContainsFunc(r.Target.Params, namesTheUser)) {
		return c.At.Errorf("browser_cache", "route %s: browser_cache public would let caches further out skip its gate, session or login: write browser_cache private", c.Path)
	}
	d.table.Add(r.Pattern)
	d.Routes, d.Targets, d.maxBody = append(d.Routes, &Route{Route: r, browserVary: varyOf(r), byCredentials: byCredentials(r)}), append(d.Targets, &r.Target), max(d.maxBody, c.MaxBody)
	return nil
}

// GatesOf lists the gates that guard at least some of a route's requests.
func (d *Directive) GatesOf(r *route.Route) (gates []*Gate) {
	for _, g := range d.Gates {
		if g.Patterns == nil || slices.ContainsFunc(g.Patterns, r.Pattern.Overlaps) {
			gates = append(gates, g)
		}
	}
	return gates
}

func (d *Directive) compileSession(c Config, around *route.Surroundings) (err error) {
	if c.Session == nil {
		return nil
	}
	if d.Sessions, err = c.Session.Compile(around.Expand); err != nil {
		return err
	}
	for i, trigger := range d.Sessions.DestroyOn {
		if err := around.CheckTrigger(trigger); err != nil {
			return c.Session.At.Wrap("destroy_on", i, err)
		}
	}
	return nil
}

func (d *Directive) compileQueues(c Config, around *route.Surroundings) error {
	for i, config := range c.Enqueue {
		queue, err := config.Compile(around.Expand)
		if err == nil {
			err = around.CheckTrigger(queue.Trigger)
		}
		if err != nil {
			return c.Defaults.At.Wrap("enqueue", i, err)
		}
		d.Queues = append(d.Queues, queue)
	}
	return nil
}

// LoadMatchers provisions the Caddy matchers of the routes.
func (d *Directive) LoadMatchers(ctx caddy.Context) error {
	for _, r := range d.Routes {
		if r.Config.MatchRaw == nil {
			continue
		}
		config := r.Config // loading empties the field
		loaded, err := ctx.LoadModule(&config, "MatchRaw")
		if err != nil {
			return fmt.Errorf("route %s: match: %w", r.Config.Path, err)
		}
		for _, matcher := range loaded.(map[string]any) {
			r.Matchers = append(r.Matchers, matcher)
		}
	}
	return nil
}

// Identify ties the directive's variants to its place in the config, and to whose sessions it reads.
func (d *Directive) Identify(place ...string) {
	identity := keys.Variant{}.With(place...)
	withSession := identity
	if d.Sessions != nil {
		withSession = identity.With(d.Sessions.Cookie, d.Sessions.Prefix)
	}
	of := func(needs keys.Kind) keys.Variant {
		if needs&keys.FromSession != 0 {
			return withSession
		}
		return identity
	}
	for _, r := range d.Routes {
		r.Identify(of(r.Needs))
	}
	for _, g := range d.Gates {
		g.Identify(of(g.Needs))
	}
}
