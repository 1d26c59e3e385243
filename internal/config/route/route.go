package route

import (
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/filter"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/personal"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/prefetch"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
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
	// AddedParams are those that the cache has declared, not the user.
	AddedParams []string
	// TakesNoOutsideRule is purge_on off.
	TakesNoOutsideRule bool
	// Matchers are loaded from Config.MatchRaw by whoever has Caddy's context.
	Matchers caddyhttp.MatcherSet

	Layout   *personal.Layout
	Filter   *filter.Filter
	Prefetch *prefetch.Plan

	gets, posts bool
	conditions  []condition
	everyURL    bool
	verifyOff   bool
	shapesName  string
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
	config := Config{
		Path: "/*",
		Key:  "{param.host}{param.path}[?{param.query}]",
		Params: []Param{
			{Name: "host", From: "{hostport}", As: "lower"},
			{Name: "path", From: cc.pathPlaceholder()},
			{Name: "query", From: "{query}"},
		},
	}
	r := &Route{Config: config, everyURL: true, AddedParams: []string{"host", "path", "query"}}
	return compile(r, defaults, cc)
}

// IsCatchAll reports whether the route ends in a *, and so takes paths that its author may not have thought of.
func (r *Route) IsCatchAll() bool { return r.Pattern.HasTail() }

// The params of EveryURL, after the host.
const (
	urlPath  = 1
	urlQuery = 2
)
