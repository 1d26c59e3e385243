package route

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const maxCodeBytes = 128

var (
	// CodePattern is what may name a route or a gate.
	CodePattern = regexp.MustCompile(`^[A-Za-z0-9._@-]{1,128}$`)
	notInCode   = regexp.MustCompile(`[^A-Za-z0-9._@-]+`)
)

func compile(r *Route, defaults Settings, cc *CompileContext) (*Route, error) {
	for _, step := range []func(*CompileContext) error{
		func(*CompileContext) error { return r.compileSettings(defaults) },
		r.compilePath,
		r.compileCode,
		r.addGateCredentials,
		r.compileParams,
		r.compileKey,
		r.checkResponseParams,
		r.compileConditions,
		r.compileFilter,
		r.compileRules,
		r.allowURLPurges,
		r.compilePrefetch,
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
	r.TakesNoOutsideRule = slices.Contains(c.Off, "purge_on")
	c.Off = slices.DeleteFunc(slices.Clone(c.Off), func(word string) bool { return word == "purge_on" })
	neverEncode := slices.Contains(c.Off, "encode") || len(c.Encode) == 0 && slices.Contains(defaults.Off, "encode")
	r.verifyOff = slices.Contains(c.Off, "verify") || slices.Contains(defaults.Off, "verify")
	if c.Settings, err = c.over(defaults); err != nil {
		return err
	}
	if c.BrowserCache == "public" && (c.Scope == Private || c.Personal != nil) {
		return c.At.Errorf("browser_cache",
			"browser_cache public would let caches further out share one user's response: write browser_cache private")
	}
	r.Coverage = c.coverage()
	r.Fetch = fetch.Settings{
		MaxBody:     c.MaxBody,
		Strip:       sorted(c.Strip, strings.ToLower),
		Encode:      slices.Compact(slices.Clone(c.Encode)),
		NeverEncode: neverEncode,
	}
	r.Fetch.Rules, err = c.rules()
	return err
}

func (r *Route) compilePath(*CompileContext) (err error) {
	c := &r.Config
	if r.Pattern, err = keys.ParsePattern(c.Path); err != nil {
		return err
	}
	r.Fetch.Rules.HeedsMaxAge = r.IsCatchAll() && c.TTL != Origin && !slices.Contains(c.Force, "max-age")
	if len(c.Methods) == 0 {
		c.Methods = []string{http.MethodGet}
	}
	for _, method := range c.Methods {
		switch method {
		case http.MethodGet, http.MethodHead:
			r.gets = true
		case http.MethodPost:
			r.posts = true
		default:
			return fmt.Errorf("%q cannot be cached: write GET or POST, and name writes in purge_on", method)
		}
	}
	return nil
}

func (r *Route) compileCode(*CompileContext) error {
	c := &r.Config
	c.Code = cmp.Or(c.Code, codeOf(c.Path))
	if !CodePattern.MatchString(c.Code) {
		return c.At.Errorf("code", "code %q is not a name: use up to 128 of A-Z a-z 0-9 . _ @ -", c.Code)
	}
	r.Fetch.Code = c.Code
	r.Target = invalidate.Target{Code: c.Code, Account: -1, Observed: c.Observe, Again: time.Duration(c.PurgeAgain)}
	return nil
}

// codeOf joins a path's words by "-".
func codeOf(path string) string {
	if path == "/" {
		return "root"
	}
	words := strings.Trim(notInCode.ReplaceAllString(path, "-"), "-")
	return cmp.Or(words[:min(len(words), maxCodeBytes)], "all")
}

// addGateCredentials counts what tells users apart in a token, or at a gate, for the route too.
func (r *Route) addGateCredentials(cc *CompileContext) error {
	r.Coverage.Credentials.TokenCookie = cc.TokenCookie
	if cc.GateCredentials != nil {
		headers := slices.Concat(r.Config.Credentials, cc.GateCredentials(r.Pattern))
		r.Coverage.Credentials.Headers = sorted(headers, strings.ToLower)
	}
	return nil
}

func (r *Route) compileFilter(*CompileContext) error {
	config := r.Config.Filter
	if config == nil {
		return nil
	}
	compiled, err := config.Compile()
	if err != nil {
		return err
	}
	for _, name := range compiled.Names {
		if slices.Contains(r.Coverage.ParamQuery, name) {
			return config.At.Errorf("", "filter takes ?%s= away, but a param reads it: use it in one place", name)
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
	switch {
	case r.everyURL:
		bind = map[string]string{"host": "{hostport}", "path": cc.pathPlaceholder()}
	case slices.Contains(r.AddedParams, pathParam):
		bind = map[string]string{pathParam: cc.pathPlaceholder()}
	}
	return r.Target.SetOwnPath(r.Config.Path, bind)
}

func (r *Route) allowURLPurges(cc *CompileContext) error {
	if cc.TakesPurges && r.gets {
		r.Target.AllowURLPurges()
	}
	return nil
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
