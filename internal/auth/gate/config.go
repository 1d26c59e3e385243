// Package gate asks the backend whether a request may pass, and caches the yes.
package gate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/route"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

const credentialsParam = "_credentials"

var placeholderPattern = regexp.MustCompile(`\{[^{}]+\}`)

// Config is one gate.
type Config struct {
	// Names the gate in {gate.NAME.*}, and as "gate.NAME" in metrics and purges.
	Name string `json:"name"`
	// The patterns of the paths that it guards. Default: every request.
	Paths []string `json:"paths,omitempty"`
	// A path for the next handler, or a URL on a fixed host, that answers 2xx to let the request pass.
	Check string `json:"check"`
	// Named values of the request, besides those of the paths.
	Params []route.Param `json:"params,omitempty"`
	// The key's template. Default: the name, then "." and a hash of the credentials.
	Key string `json:"key,omitempty"`
	// How long a yes is kept. Default: as the check's Cache-Control says.
	TTL caddy.Duration `json:"ttl,omitempty"`
	// Skip the gate when a param has no value, rather than answer 401.
	Optional bool `json:"optional,omitempty"`
	// The writes and events that end a yes.
	PurgeOn []invalidate.Rule `json:"purge_on,omitempty"`
	// Repeat each purge after this long.
	PurgeAgain caddy.Duration `json:"purge_again,omitempty"`
	// Further headers that are credentials.
	Credentials []string `json:"credentials,omitempty"`

	At conf.Places `json:"-"`
}

// Parse reads a gate line and its block.
func Parse(line conf.Line) (c Config, err error) {
	c.Name, c.Paths = line.Args[0], line.Args[1:]
	c.At, err = line.Parse(conf.Options{
		"check":       conf.Text("URL", &c.Check),
		"param":       route.ParamOption(&c.Params),
		"key":         conf.Text("TEMPLATE", &c.Key),
		"ttl":         conf.Period(&c.TTL),
		"optional":    conf.Flag(&c.Optional),
		"purge_on":    invalidate.RuleOption(&c.PurgeOn),
		"purge_again": conf.Period(&c.PurgeAgain),
		"credentials": conf.List("HEADER...", &c.Credentials),
	})
	return c, err
}

// Gate is a compiled Config.
type Gate struct {
	Config   Config
	Patterns []*keys.Pattern
	Target   invalidate.Target
	Fetch    fetch.Settings
	// Needs is the set of sources that its params read.
	Needs keys.Kind
	// ByCredentials says that a yes holds only for the credentials that got it.
	ByCredentials bool

	check       backend.Endpoint
	credentials keys.Credentials
	forwarded   []string // headers that the check gets beside the credentials, since a yes covers them
	mayReadPath bool     // through a placeholder of Caddy's
	seed        keys.Variant
}

// Compile checks a gate, all but its rules: those may read gates that come later.
// credentials names the directive's further credential headers, in lower case.
func Compile(c Config, credentials []string, cc *route.CompileContext) (*Gate, error) {
	g := &Gate{
		Config: c, credentials: keys.Credentials{Headers: credentials},
		Target: invalidate.Target{Code: "gate." + c.Name, Account: -1, Again: time.Duration(c.PurgeAgain)},
	}
	g.Fetch = fetch.Settings{Code: g.Target.Code, MaxBody: route.DefaultMaxBody, BodyOnly: true, Rules: rulesOf(time.Duration(c.TTL))}
	switch _, taken := cc.Gates[c.Name]; {
	case !route.CodePattern.MatchString(c.Name) || strings.Contains(c.Name, ".") || taken:
		return nil, c.At.Errorf("", "gate %q needs a name of its own, of A-Z a-z 0-9 _ -: write gate NAME [PATH...]", c.Name)
	case c.Check == "":
		return nil, c.At.Errorf("", "gate %s has no check: add one, as in check /internal/me", c.Name)
	}
	if err := cmp.Or(route.CheckDuration("ttl", c.TTL), route.CheckDuration("purge_again", c.PurgeAgain), g.compileNames(cc)); err != nil {
		return nil, c.At.Wrap("", 0, fmt.Errorf("gate %s: %w", c.Name, err))
	}
	cc.Gates[c.Name] = false
	return g, nil
}

// rulesOf keeps any 2xx. With a TTL of the gate's own, no header of the answer prevents that.
func rulesOf(ttl time.Duration) policy.Rules {
	rules := policy.Rules{TTL: ttl, Statuses: map[int]time.Duration{}, AllowSetCookie: true, AllowPrivate: true, AllowNoStore: ttl > 0}
	for code := 200; passes(code); code++ {
		rules.Statuses[code] = 0
	}
	return rules
}

func (g *Gate) compileNames(cc *route.CompileContext) (err error) {
	c, t := &g.Config, &g.Target
	var names []string
	for _, path := range c.Paths {
		pattern, err := keys.ParsePattern(path)
		if err != nil {
			return err
		}
		g.Patterns = append(g.Patterns, pattern)
		names = append(names, slices.DeleteFunc(slices.Clone(pattern.Names()), func(name string) bool { return slices.Contains(names, name) })...)
	}
	t.Params = keys.PathParams(names)
	if err := cc.Declare(&t.Params, c.Params, c.At); err != nil {
		return err
	}
	if c.Key == "" {
		t.Params = append(t.Params, keys.Param{Name: credentialsParam})
	}
	// The check and the key may each name a param that the other brings in.
	for _, placeholder := range placeholderPattern.FindAllString(c.Check, -1) {
		if !conf.UsesEnvironment(placeholder) {
			_, _ = keys.ParseURL(placeholder, &t.Params, keys.FromRequest) // a mistake is reported below
		}
	}
	if err := cc.CheckParams(t.Params); err != nil {
		return c.At.Errorf("check", "check: %w", err)
	}
	if t.Key, err = cc.Template(cmp.Or(c.Key, c.Name+".{"+credentialsParam+"}"), &t.Params); err != nil {
		return c.At.Errorf("key", "key: %w", err)
	}
	if g.check, err = backend.ParseEndpoint(c.Check, &t.Params, keys.FromRequest, cc.Expand); err != nil {
		return c.At.Errorf("check", "check: %w", err)
	}
	g.settleParams()
	return nil
}

func (g *Gate) settleParams() {
	params := g.Target.Params
	g.Needs, g.ByCredentials = params.Kinds(), len(params) == 0
	g.forwarded = []string{"X-Forwarded-Host", "X-Forwarded-Proto"}
	for i := range params {
		p := &params[i]
		inKey, needed := g.Target.Key.Uses(i)
		inCheck, _ := g.check.Uses(i)
		p.Optional = !needed && !inCheck && (inKey || p.Source.Kind() == keys.FromParam) || p.Name == credentialsParam
		p.Secret = g.credentials.Holds(p.Source)
		if p.Source.Kind() == keys.FromHeader {
			g.forwarded = append(g.forwarded, p.Source.Name())
		}
		// These are the only values that a client cannot choose.
		vouched := p.Source.Kind() == keys.FromSession || p.Source.Kind() == keys.FromCaddy && strings.HasPrefix(p.Source.Name(), "http.auth.")
		g.ByCredentials = g.ByCredentials || !vouched
		g.mayReadPath = g.mayReadPath || p.Source.Kind() == keys.FromCaddy && !vouched
	}
}

// Identify ties the gate's variants to its directive.
func (g *Gate) Identify(directive keys.Variant) {
	g.seed = directive.With(route.Meaning(&g.Target)...).With(g.credentials.Headers...)
}
