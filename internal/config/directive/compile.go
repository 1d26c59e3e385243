package directive

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/gate"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// CheckPostgres refuses the first line that names a table, unless the global option names a database.
func CheckPostgres(c Config, hasPostgres bool) error {
	if hasPostgres {
		return nil
	}
	refusal := errors.New("a table needs its database: add postgres URL to the global option redis_cache")
	namesTables := func(r invalidate.Rule) bool { return r.Tables != nil || r.NamesReads() }
	check := func(purgeOn []invalidate.Rule, at conf.Places) error {
		if i := slices.IndexFunc(purgeOn, namesTables); i >= 0 {
			return at.Wrap("purge_on", i, refusal)
		}
		return nil
	}
	err := check(c.PurgeOn, c.Defaults.At)
	for _, r := range c.Routes {
		err = cmp.Or(err, check(r.PurgeOn, r.At))
	}
	for _, g := range c.Gates {
		err = cmp.Or(err, check(g.PurgeOn, g.At))
	}
	if i := slices.IndexFunc(c.Harmless, rules.Harmless.NamesTables); i >= 0 {
		err = cmp.Or(err, c.Defaults.At.Wrap("harmless", i, refusal))
	}
	return err
}

// Compile checks a directive. It needs no running Caddy.
func Compile(c Config, hasRedis bool, expand conf.Expander) (*Directive, error) {
	d := &Directive{
		Credentials:   keys.Credentials{Headers: credentialHeaders(c), IgnoredCookies: c.Defaults.Ignore.Cookie},
		MaxBody:       cmp.Or(c.Defaults.MaxBody, route.DefaultMaxBody),
		PurgeAgain:    time.Duration(c.Defaults.PurgeAgain),
		OriginalPaths: c.Paths == "original",
	}
	cc := &route.CompileContext{
		Expand:          expand,
		HasSession:      c.Session != nil,
		HasJWT:          c.JWT != nil,
		TakesPurges:     c.PurgeRequests != nil,
		HasOutsideRules: len(c.PurgeOn) > 0,
		OriginalPaths:   d.OriginalPaths,
		Gates:           map[string]bool{},
	}
	if err := cmp.Or(route.CheckDefaults(c.Defaults), needsRedis(c, hasRedis), checkPaths(c)); err != nil {
		return nil, err
	}
	steps := []func(Config, *route.CompileContext) error{
		d.compileTokens,
		d.compileGates,
		d.compileRoutes,
		d.compileRules,
		d.compileReadSets,
		d.compileVerify,
		d.compileSession,
		d.compileQueues,
		d.compileGroupHeaders,
		d.compilePurgeRequests,
	}
	for _, step := range steps {
		if err := step(c, cc); err != nil {
			return nil, err
		}
	}
	for _, g := range d.Gates {
		g.AnswerRead = cc.Gates[g.Config.Name]
	}
	return d, nil
}

func credentialHeaders(c Config) []string {
	names := slices.Concat(c.Defaults.Credentials, tokenHeaders(c.JWT))
	for _, r := range c.Routes {
		names = append(names, r.Credentials...)
	}
	for _, g := range c.Gates {
		names = append(names, g.Credentials...)
	}
	names = strings.Fields(strings.ToLower(strings.Join(names, " ")))
	slices.Sort(names)
	return slices.Compact(names)
}

func checkPaths(c Config) error {
	if c.Paths == "" || c.Paths == "original" {
		return nil
	}
	return c.Defaults.At.Errorf("paths", "paths %q is unknown: write paths original, or take the line out", c.Paths)
}

func needsRedis(c Config, hasRedis bool) error {
	var word string
	switch {
	case hasRedis:
		return nil
	case c.Session != nil:
		word = "session"
	case len(c.Enqueue) > 0:
		word = "enqueue"
	default:
		return nil
	}
	return c.Defaults.At.Errorf(word, "%s needs Redis: give the global option redis_cache a url", word)
}

func (d *Directive) compileGates(c Config, cc *route.CompileContext) error {
	for _, config := range c.Gates {
		g, err := gate.Compile(config, d.Credentials.Headers, cc)
		if err != nil {
			return err
		}
		d.Gates = append(d.Gates, &Gate{Gate: g})
		d.Targets = append(d.Targets, &g.Target)
	}
	for _, g := range d.Gates {
		if err := cc.AddRules(&g.Target, g.Config.PurgeOn, g.Config.At); err != nil {
			return fmt.Errorf("gate %s: %w", g.Config.Name, err)
		}
	}
	return nil
}

func (d *Directive) compileRoutes(c Config, cc *route.CompileContext) error {
	cc.GateCredentials = func(pattern *keys.Pattern) []string {
		return slices.Concat(d.gateCredentials(pattern), tokenHeaders(c.JWT))
	}
	if len(c.Routes) == 0 {
		return d.addRoute(route.EveryURL(c.Defaults, cc))
	}
	for _, config := range c.Routes {
		if err := d.addRoute(route.Compile(config, c.Defaults, cc)); err != nil {
			return err
		}
	}
	return nil
}

// gateCredentials lists the credentials lines of the gates that may guard a pattern.
func (d *Directive) gateCredentials(pattern *keys.Pattern) (headers []string) {
	for _, g := range d.gatesOf(pattern) {
		headers = append(headers, g.Config.Credentials...)
	}
	return headers
}

func (d *Directive) addRoute(r *route.Route, err error) error {
	if err != nil {
		return err
	}
	c := &r.Config
	if slices.ContainsFunc(d.Targets, func(t *invalidate.Target) bool { return t.Code == c.Code }) {
		return c.At.Errorf("code",
			"route %s: code %q is taken in this directive: give the route a code line of its own", c.Path, c.Code)
	}
	needsLogin := d.GatesOf(r) != nil || slices.ContainsFunc(r.Target.Params, namesTheUser)
	if c.BrowserCache == "public" && needsLogin {
		return c.At.Errorf("browser_cache",
			"route %s: browser_cache public would let caches further out skip its gate, session, token or login: "+
				"write browser_cache private", c.Path)
	}
	d.Table.Add(r.Pattern)
	d.Routes = append(d.Routes, &Route{Route: r, browserVary: d.varyOf(r), byCredentials: byCredentials(r)})
	d.Targets = append(d.Targets, &r.Target)
	d.MaxBody = max(d.MaxBody, c.MaxBody)
	return nil
}

func (d *Directive) compileRules(c Config, cc *route.CompileContext) (err error) {
	var members []rules.Member
	for _, g := range d.Gates {
		members = append(members, rules.Member{
			Target:   &g.Target,
			Patterns: g.Patterns,
			Off:      slices.Contains(g.Config.Off, "purge_on"),
		})
	}
	for _, r := range d.Routes {
		members = append(members, rules.Member{
			Target:   &r.Target,
			Patterns: []*keys.Pattern{r.Pattern},
			Off:      r.TakesNoOutsideRule,
			Fenced:   r.Config.Fence,
			Hidden:   r.AddedParams,
		})
	}
	config := rules.Config{PurgeOn: c.PurgeOn, Harmless: c.Harmless, At: c.Defaults.At}
	if d.Rules, err = rules.Compile(config, members); err != nil {
		return err
	}
	for i, trigger := range d.Rules.Outside {
		if err := cc.CheckTrigger(trigger); err != nil {
			return c.Defaults.At.Wrap("purge_on", i, fmt.Errorf("purge_on: %w", err))
		}
	}
	return nil
}

func (d *Directive) compileReadSets(Config, *route.CompileContext) error {
	readersOf := func(member *invalidate.Target) func() string {
		if d.Rules.ReadersOf(member) == "" {
			return nil
		}
		return func() string { return d.Rules.ReadersOf(member) }
	}
	for _, r := range d.Routes {
		r.Fetch.Readers = readersOf(&r.Target)
	}
	for _, g := range d.Gates {
		g.Fetch.Readers = readersOf(&g.Target)
	}
	return nil
}

func (d *Directive) compileVerify(Config, *route.CompileContext) error {
	for _, r := range d.Routes {
		if d.Rules.TakesFallBack(&r.Target) {
			r.DefaultToSpotChecks()
		}
		d.Verifies = d.Verifies || r.Config.Verify != nil || r.Config.Observe
	}
	return nil
}

func (d *Directive) compileSession(c Config, cc *route.CompileContext) (err error) {
	if c.Session == nil {
		return nil
	}
	if d.Sessions, err = c.Session.Compile(cc.Expand); err != nil {
		return err
	}
	for i, trigger := range d.Sessions.DestroyOn {
		if err := cc.CheckTrigger(trigger); err != nil {
			return c.Session.At.Wrap("destroy_on", i, err)
		}
	}
	return nil
}

func (d *Directive) compileQueues(c Config, cc *route.CompileContext) error {
	for i, config := range c.Enqueue {
		queue, err := config.Compile(cc.Expand)
		if err == nil {
			err = cc.CheckTrigger(queue.Trigger)
		}
		if err != nil {
			return c.Defaults.At.Wrap("enqueue", i, err)
		}
		d.Queues = append(d.Queues, queue)
	}
	return nil
}
