// Package directive compiles one redis_cache directive: its routes, gates, session and jobs. It does no I/O.
package directive

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/gate"
	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt"
	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/session"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/enqueue"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/purgereq"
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
	Paths    string
	PurgeOn  []invalidate.Rule `json:"purge_on"`
	Harmless []rules.Harmless

	JWT           *jwt.Config
	GroupsFrom    []string         `json:"groups_from"`
	PurgeRequests *purgereq.Config `json:"purge_requests"`
}

// Directive is a compiled Config.
type Directive struct {
	Routes   []*Route
	Gates    []*Gate
	Sessions *session.Sessions
	Tokens   *jwt.Verifier
	Queues   []*enqueue.Queue
	// Targets are those of the routes and gates.
	Targets []*invalidate.Target
	// Rules are all that purge them.
	Rules *rules.List

	// OriginalPaths says that patterns see the path that the client sent, not that after Caddy's rewrites.
	OriginalPaths bool
	// Hosts are the names of its site in lower case, if that has several addresses.
	Hosts []string
	// Table holds the routes' patterns, in their order.
	Table keys.Table
	// Credentials are what any route counts as one.
	Credentials keys.Credentials
	// MaxBody is the largest of any route.
	MaxBody int64
	// PurgeAgain repeats the purges that belong to no route.
	PurgeAgain time.Duration
	// Verifies says that some route compares its hits with the backend.
	Verifies bool

	// GroupHeaders are those of groups_from, in canonical case.
	GroupHeaders []string
	// PurgeRequests is nil unless it takes PURGE and BAN. Purgers are its matchers, once they are loaded.
	PurgeRequests *purgereq.Config
	Purgers       caddyhttp.MatcherSet
}

// Route is a route in its directive.
type Route struct {
	*route.Route
	// Later is nil unless what Caddy decides after the directive tells the route's requests apart.
	Later Later
	// LaterHeaders are the request headers that Caddy sets after the directive, from values outside the variant.
	LaterHeaders keys.Globs

	browserVary   string
	byCredentials bool // they select its response
}

// ErrAccessRule says that a request will meet an access rule after the directive, which a hit would skip.
var ErrAccessRule = errors.New("an access rule follows the directive")

// Later is what Caddy decides about a request after the directive.
type Later interface {
	// Narrow returns the variant of the requests that it treats alike, or ErrAccessRule.
	Narrow(v keys.Variant, r *http.Request) (keys.Variant, error)
}

// Gate is a gate in its directive.
type Gate struct {
	*gate.Gate
	// AnswerRead says that some placeholder reads its answer.
	AnswerRead bool
}

// GatesOf lists the gates that guard at least some of a route's requests.
func (d *Directive) GatesOf(r *route.Route) []*Gate { return d.gatesOf(r.Pattern) }

func (d *Directive) gatesOf(pattern *keys.Pattern) (gates []*Gate) {
	for _, g := range d.Gates {
		if g.Patterns == nil || slices.ContainsFunc(g.Patterns, pattern.Overlaps) {
			gates = append(gates, g)
		}
	}
	return gates
}

// DestroyRules are the session's destroy_on rules.
func (d *Directive) DestroyRules() []*invalidate.Trigger {
	if d.Sessions == nil {
		return nil
	}
	return d.Sessions.DestroyOn
}

// Triggers lists each rule of the directive: those that purge, destroy sessions and enqueue.
func (d *Directive) Triggers() []*invalidate.Trigger {
	triggers := slices.Concat(d.DestroyRules(), d.Rules.Outside)
	for _, target := range d.Targets {
		triggers = append(triggers, target.Triggers...)
	}
	for _, queue := range d.Queues {
		triggers = append(triggers, queue.Trigger)
	}
	return triggers
}

// LoadMatchers provisions the Caddy matchers of the routes and of purge_requests.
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
	return d.loadPurgers(ctx)
}

// Identify ties the directive's variants to its place in the config, and to whose sessions it reads.
// Directives on one way are counted off by rank. Those of the same config, which Caddy makes of
// a site with two ports, purge each other's entries.
func (d *Directive) Identify(way string, rank, rankOfConfig int) {
	identity := keys.Variant{}.With(way, strconv.Itoa(rank))
	withSession := identity
	if d.Sessions != nil {
		withSession = identity.With(d.Sessions.Cookie, d.Sessions.Prefix)
	}
	d.Rules.Identify(keys.Variant{}.With(way, strconv.Itoa(rankOfConfig)))
	of := func(target *invalidate.Target) keys.Variant {
		seed := identity
		if target.Params.Kinds()&keys.FromSession != 0 {
			seed = withSession
		}
		if class := d.Rules.ClassOf(target); class != nil { // an entry from before it lacks its marks
			seed = seed.With(class.Code)
		}
		if readers := d.Rules.ReadersOf(target); readers != "" {
			seed = seed.With(readers)
		}
		return d.narrow(seed, target.Params.Kinds())
	}
	for _, r := range d.Routes {
		r.Identify(of(&r.Target))
	}
	for _, g := range d.Gates {
		g.Identify(of(&g.Target))
	}
}
