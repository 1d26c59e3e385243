package gate

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

const credentialsParam = "_credentials"

var placeholderPattern = regexp.MustCompile(`\{[^{}]+\}`)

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
	// Bypasses says that a request without a yes goes on to the backend, uncached.
	Bypasses bool

	check       backend.Endpoint
	credentials keys.Credentials
	forwarded   []string // headers that the check gets beside the credentials, since a yes covers them
	mayReadPath bool     // through a placeholder of Caddy's
	seed        keys.Variant
}

// Compile checks a gate, all but its rules: those may read gates that come later.
// credentials names the directive's further credential headers, in lower case.
func Compile(c Config, credentials []string, cc *route.CompileContext) (*Gate, error) {
	_, taken := cc.Gates[c.Name]
	if taken || !route.CodePattern.MatchString(c.Name) || strings.Contains(c.Name, ".") {
		return nil, c.At.Errorf("",
			"gate %q needs a name of its own, of A-Z a-z 0-9 _ -: write gate NAME [PATH...]", c.Name)
	}
	if c.Check == "" {
		return nil, c.At.Errorf("", "gate %s has no check: add one, as in check /internal/me", c.Name)
	}
	code := "gate." + c.Name
	g := &Gate{
		Config:      c,
		Target:      invalidate.Target{Code: code, Account: -1, Again: time.Duration(c.PurgeAgain)},
		Fetch:       fetch.Settings{Code: code, MaxBody: route.DefaultMaxBody, BodyOnly: true},
		Bypasses:    c.Otherwise == "bypass",
		credentials: keys.Credentials{Headers: credentials},
	}
	err := cmp.Or(
		route.CheckDuration("ttl", c.TTL),
		route.CheckDuration("purge_again", c.PurgeAgain),
		checkWords(&c),
		g.compileRules(),
		g.compileNames(cc),
	)
	if err != nil {
		return nil, c.At.Errorf("", "gate %s: %w", c.Name, err)
	}
	cc.Gates[c.Name] = false
	return g, nil
}

func checkWords(c *Config) error {
	if !slices.Contains([]string{"", "bypass", "refuse"}, c.Otherwise) {
		return c.At.Errorf("otherwise", "otherwise %q is unknown: write bypass or refuse", c.Otherwise)
	}
	for _, word := range c.Off {
		if word != "purge_on" {
			return fmt.Errorf("%q cannot be off in a gate: only purge_on can", word)
		}
	}
	return nil
}

// compileRules keeps each yes. With a TTL of the gate's own, no header of the answer prevents that.
func (g *Gate) compileRules() error {
	c := &g.Config
	rules := policy.Rules{
		TTL:            time.Duration(c.TTL),
		Statuses:       map[int]time.Duration{},
		AllowSetCookie: true,
		AllowPrivate:   true,
		AllowNoStore:   c.TTL > 0,
	}
	for code := http.StatusOK; succeeds(code); code++ {
		rules.Statuses[code] = 0
	}
	for _, text := range c.StoreIf {
		condition, err := policy.ParseCondition(text)
		if err != nil {
			return c.At.WrapArg("store_if", text, fmt.Errorf("store_if: %w", err))
		}
		rules.StoreIf = append(rules.StoreIf, condition)
	}
	if rules.StoreIf != nil {
		delete(rules.Statuses, http.StatusNoContent) // it has no body that could pass
	}
	g.Fetch.Rules = rules
	return nil
}

// compileNames reads the lines that give or use params.
func (g *Gate) compileNames(cc *route.CompileContext) (err error) {
	c := &g.Config
	params := &g.Target.Params
	if err := g.compilePaths(); err != nil {
		return err
	}
	if err := cc.Declare(params, c.Params, c.At); err != nil {
		return err
	}
	key := c.Key
	if key == "" {
		key = c.Name + ".{" + credentialsParam + "}"
		*params = append(*params, keys.Param{Name: credentialsParam})
	}
	// The check and the key may each name a param that the other brings in.
	for _, placeholder := range placeholderPattern.FindAllString(c.Check, -1) {
		if !conf.UsesEnvironment(placeholder) {
			_, _ = keys.ParseURL(placeholder, params, keys.FromRequest) // a mistake is reported below
		}
	}
	if err := cc.CheckParams(*params); err != nil {
		return c.At.Errorf("check", "check: %w", err)
	}
	if g.Target.Key, err = cc.Template(key, params); err != nil {
		return c.At.Errorf("key", "key: %w", err)
	}
	if g.check, err = backend.ParseEndpoint(c.Check, params, keys.FromRequest, cc.Expand); err != nil {
		return c.At.Errorf("check", "check: %w", err)
	}
	g.settleParams()
	return nil
}

func (g *Gate) compilePaths() error {
	var names []string
	for _, path := range g.Config.Paths {
		pattern, err := keys.ParsePattern(path)
		if err != nil {
			return err
		}
		g.Patterns = append(g.Patterns, pattern)
		for _, name := range pattern.Names() {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	g.Target.Params = keys.PathParams(names)
	return nil
}

func (g *Gate) settleParams() {
	params := g.Target.Params
	g.Needs = params.Kinds()
	g.ByCredentials = len(params) == 0
	g.forwarded = []string{"X-Forwarded-Host", "X-Forwarded-Proto"}
	for i := range params {
		p := &params[i]
		p.Optional = g.worksWithout(i)
		p.Secret = g.credentials.Holds(p.Source)
		if p.Source.Kind() == keys.FromHeader {
			g.forwarded = append(g.forwarded, p.Source.Name())
			g.credentials.Covered = append(g.credentials.Covered, p.Source.Name())
		}
		if !p.Source.VouchedFor() {
			g.ByCredentials = true
			g.mayReadPath = g.mayReadPath || p.Source.Kind() == keys.FromCaddy
		}
	}
}

// worksWithout reports whether a request can be checked although a param has no value.
func (g *Gate) worksWithout(param int) bool {
	p := &g.Target.Params[param]
	if p.Name == credentialsParam {
		return true
	}
	inKey, keyNeedsIt := g.Target.Key.Uses(param)
	inCheck, _ := g.check.Uses(param)
	if keyNeedsIt || inCheck {
		return false
	}
	return inKey || p.Source.Kind() == keys.FromParam
}

// Identity is the same on each node that runs this gate.
func (g *Gate) Identity() string { return fmt.Sprintf("%s:%x", g.Target.Code, g.seed[:8]) }

// Identify ties the gate's variants to its directive.
func (g *Gate) Identify(directive keys.Variant) {
	g.seed = directive.With(route.Meaning(&g.Target)...).With(g.credentials.Headers...)
	for _, test := range g.Config.StoreIf { // a yes under other tests may be a no under these
		g.seed = g.seed.With("store_if", test)
	}
}
