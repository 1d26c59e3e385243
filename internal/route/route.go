package route

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/filter"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/personal"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/prefetch"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const accountParam = "account"

var (
	// CodePattern is what may name a route or a gate.
	CodePattern = regexp.MustCompile(`^[A-Za-z0-9._@-]{1,128}$`)
	notInCode   = regexp.MustCompile(`[^A-Za-z0-9._@-]+`)
)

// Route is a compiled Config.
type Route struct {
	// Config has its defaults filled in.
	Config   Config
	Pattern  *keys.Pattern
	Target   invalidate.Target
	Coverage keys.Coverage
	Fetch    fetch.Settings
	// Needs is the set of sources that its params read.
	Needs keys.Kind
	// Matchers are loaded from Config.MatchRaw by whoever has Caddy's context.
	Matchers caddyhttp.MatcherSet

	Layout   *personal.Layout
	Filter   *filter.Filter
	Prefetch *prefetch.Plan

	gets, posts bool
	conditions  []condition
	everyURL    bool
	meaning     []string
	seed        keys.Variant
}

type condition struct {
	param int
	value string
}

// Compile checks a route.
func Compile(config Config, defaults Settings, cc *CompileContext) (*Route, error) {
	return compile(&Route{Config: config}, defaults, cc)
}

// EveryURL is the one route of a directive that has none. A query may hold a
// secret, so it enters the key as a hash.
func EveryURL(defaults Settings, cc *CompileContext) (*Route, error) {
	return compile(&Route{everyURL: true, Config: Config{
		Path: "/*", Key: "{param.host}{param.path}[?{param.query}]",
		Params: []Param{{Name: "host", From: "{hostport}", As: "lower"}, {Name: "path", From: "{path}"}, {Name: "query", From: "{query}"}},
	}}, defaults, cc)
}

func compile(r *Route, defaults Settings, cc *CompileContext) (*Route, error) {
	for _, step := range []func(*CompileContext) error{
		func(*CompileContext) error { return r.compileSettings(defaults) },
		r.compilePath, r.compileParams, r.compileKey, r.compileConditions, r.compileFilter, r.compileRules, r.compilePrefetch,
	} {
		if err := step(cc); err != nil {
			return nil, r.Config.At.Wrap("", 0, fmt.Errorf("route %s: %w", r.Config.Path, err))
		}
	}
	r.meaning = r.spellMeaning()
	return r, nil
}

func (r *Route) compileSettings(defaults Settings) (err error) {
	c := &r.Config
	if c.Personal != nil && cmp.Or(c.Scope, Shared) != Shared {
		return c.At.Errorf("scope", "scope %s contradicts personal, which shares rows: drop the scope line", c.Scope)
	}
	if c.Personal != nil {
		c.Scope = Shared
	}
	if c.Settings, err = c.over(defaults); err != nil {
		return err
	}
	if c.BrowserCache == "public" && (c.Scope == Private || c.Personal != nil) {
		return c.At.Errorf("browser_cache", "browser_cache public would let caches further out share one user's response: write browser_cache private")
	}
	r.Coverage = c.coverage()
	r.Fetch = fetch.Settings{MaxBody: c.MaxBody, Strip: sorted(c.Strip, strings.ToLower), Encode: slices.Compact(slices.Clone(c.Encode))}
	r.Fetch.Rules, err = c.rules()
	return err
}

func (r *Route) compilePath(*CompileContext) (err error) {
	c := &r.Config
	if r.Pattern, err = keys.ParsePattern(c.Path); err != nil {
		return err
	}
	c.Methods = or(c.Methods, []string{http.MethodGet})
	for _, method := range c.Methods {
		if !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodPost}, method) {
			return fmt.Errorf("%q cannot be cached: write GET or POST, and name writes in purge_on", method)
		}
		r.posts, r.gets = r.posts || method == http.MethodPost, r.gets || method != http.MethodPost
	}
	if c.Code == "" {
		words := strings.Trim(notInCode.ReplaceAllString(c.Path, "-"), "-")
		c.Code = cmp.Or(words[:min(len(words), 128)], map[bool]string{true: "root", false: "all"}[c.Path == "/"])
	}
	if !CodePattern.MatchString(c.Code) {
		return c.At.Errorf("code", "code %q is not a name: use up to 128 of A-Z a-z 0-9 . _ @ -", c.Code)
	}
	r.Fetch.Code = c.Code
	r.Target = invalidate.Target{Code: c.Code, Account: -1, Observed: c.Observe, Again: time.Duration(c.PurgeAgain)}
	return nil
}

func (r *Route) compileParams(cc *CompileContext) (err error) {
	c, params := &r.Config, &r.Target.Params
	*params = keys.PathParams(r.Pattern.Names())
	if err := cc.Declare(params, c.Params, c.At); err != nil || c.Personal == nil {
		return err
	}
	if r.Layout, err = c.Personal.Compile(); err != nil {
		return err
	}
	source, err := keys.ParseSource(c.Personal.Account, keys.FromRequest, params.Names())
	switch {
	case err != nil:
	case source.Kind() != keys.FromParam:
		err = cmp.Or(params.Declare(accountParam, c.Personal.Account, "", "", keys.FromRequest), cc.Check(source))
	case source.Name() != accountParam:
		err = fmt.Errorf("%s is a param of its own: name that param account, or write its placeholder here", source)
	}
	r.Target.Account = params.Index(accountParam)
	return c.Personal.At.Wrap("account", 0, err)
}

func (r *Route) compileKey(cc *CompileContext) (err error) {
	c, t := &r.Config, &r.Target
	if c.Key == "" {
		c.Key = c.Code
		for i, param := range t.Params {
			if i != t.Account {
				c.Key += ".{param." + param.Name + "}"
			}
		}
	}
	if t.Key, err = cc.Template(c.Key, &t.Params); err != nil {
		return c.At.Errorf("key", "key: %w", err)
	}
	required := len(t.Params)
	for _, text := range c.Groups {
		group, err := cc.Template(text, &t.Params)
		if err != nil {
			return c.At.WrapArg("group", text, fmt.Errorf("group: %w", err))
		}
		t.Groups = append(t.Groups, group)
	}
	for i := range t.Params {
		param := &t.Params[i]
		used, needed := t.Key.Uses(i)
		if used && i == t.Account {
			return c.At.Errorf("key", "key %q holds the account, which personal adds by itself: take it out", c.Key)
		}
		onlyInBrackets := used && !needed || !used && slices.ContainsFunc(t.Groups, func(group *keys.Template) bool {
			used, needed := group.Uses(i)
			return used && !needed
		})
		param.Optional = onlyInBrackets || i >= required || i == t.Account
		param.Secret = r.Coverage.Credentials.Holds(param.Source)
		if param.Source.Kind() == keys.FromQuery {
			r.Coverage.ParamQuery = append(r.Coverage.ParamQuery, param.Source.Name())
		}
	}
	if r.everyURL {
		t.Params[urlPath].As, t.Params[urlQuery].Secret = "path", true
	}
	r.Needs = t.Params.Kinds()
	return nil
}

// The params of EveryURL, after the host.
const (
	urlPath  = 1
	urlQuery = 2
)

func (r *Route) compileConditions(*CompileContext) error {
	c, params := &r.Config, r.Target.Params
	for _, name := range slices.Sorted(maps.Keys(c.When)) {
		i, test := params.Index(name), name+"="+c.When[name]
		if i < 0 {
			return c.At.WrapArg("when", test, fmt.Errorf("when tests %q, which is no param: add param %s {query.%s}, or test one of %v", name, name, name, params.Names()))
		}
		value := params[i].Normalize(keys.Text(c.When[name]))
		if value.State != keys.Present || strings.ContainsAny(value.Text, "{}") {
			return c.At.WrapArg("when", test, fmt.Errorf("when %s can never hold: write a plain value of that param", test))
		}
		r.conditions = append(r.conditions, condition{i, value.Text})
	}
	return nil
}

func (r *Route) compileFilter(*CompileContext) (err error) {
	if r.Config.Filter == nil {
		return nil
	}
	compiled, err := r.Config.Filter.Compile()
	if err != nil {
		return err
	}
	for _, name := range compiled.Names {
		if slices.Contains(r.Coverage.ParamQuery, name) {
			return r.Config.Filter.At.Errorf("", "filter takes ?%s= away, but a param reads it: use it in one place", name)
		}
	}
	if !r.Config.Observe { // a dry run changes no request and no response
		r.Filter = compiled
	}
	return nil
}

func (r *Route) compileRules(cc *CompileContext) error {
	if err := cc.AddRules(&r.Target, r.Config.PurgeOn, r.Config.At); err != nil || !r.gets {
		return err
	}
	var bind map[string]string
	if r.everyURL {
		bind = map[string]string{"host": "{hostport}", "path": "{path}"}
	}
	return r.Target.SetOwnPath(r.Config.Path, bind)
}

func (r *Route) compilePrefetch(cc *CompileContext) (err error) {
	c := &r.Config
	if c.Prefetch == nil {
		return nil
	}
	if !r.gets {
		return c.Prefetch.At.Errorf("", "prefetch sends GETs, which this route does not take: add GET to its methods")
	}
	r.Prefetch, err = c.Prefetch.Compile(r.Target.Params, len(c.Peaks) > 0, cc.Expand)
	return err
}

// spellMeaning is part of the stored format: a change to its spelling makes each stored entry a miss.
func (r *Route) spellMeaning() []string {
	c, cover := &r.Config, &r.Coverage
	meaning := append(Meaning(&r.Target), c.Path, c.Scope, fmt.Sprintf("origin %t", c.TTL == Origin),
		fmt.Sprintf("cover %q %q %q %q %q", cover.Vary, cover.IgnoreQuery, cover.IgnoreBody, cover.Credentials.Headers, cover.Credentials.IgnoredCookies),
		fmt.Sprintf("store %q %q %q", sorted(c.Force, nil), r.Fetch.Strip, c.StoreIf))
	for _, name := range slices.Sorted(maps.Keys(c.MatchRaw)) {
		meaning = append(meaning, fmt.Sprintf("match %s %s", name, c.MatchRaw[name]))
	}
	if p := c.Personal; p != nil {
		meaning = append(meaning, fmt.Sprintf("personal %q %q %q", p.Owner, p.Sort, p.Rows))
	}
	return meaning
}

// Identify ties the route's variants to its directive.
func (r *Route) Identify(directive keys.Variant) { r.seed = directive.With(r.meaning...) }

// Identity is the same on each node that runs this route.
func (r *Route) Identity() string { return fmt.Sprintf("%s:%x", r.Config.Code, r.seed[:8]) }
