package pipeline

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt"
	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// purge purges what the write has changed. It returns once each node has done so, or the purge is owed.
func (x *exchange) purge(effects *effects, response *backend.Response, outcome writeOutcome) {
	plan, fired := x.planOf(effects, outcome)
	if !response.Streamed { // a write that streams purges twice, and counts once
		x.node.NotePurges(fired, effects.name)
	}
	said := response.Said()
	x.addNamedGroups(plan, said)
	switch {
	case outcome.succeeded() || outcome == redirected:
		x.addLocations(plan, said)
	case outcome == refused && isConflict(response): // the client's retry needs a new copy
		x.addPath(plan, &x.request, anyRoute)
	}
	if outcome != refused {
		x.node.AddNewerRoutes(plan)
	}
	apply := x.node.Purger.Apply
	if mayCommitLater(response, outcome) {
		apply = x.node.Purger.ApplyUncommitted
	}
	_ = apply(plan, x.causeOf(effects), outcome == unknown) // one that fails is owed
}

// mayCommitLater reports whether the backend may still be at work on the write, so that its purge must be repeated.
func mayCommitLater(response *backend.Response, outcome writeOutcome) bool {
	return outcome == unknown || response.Status == http.StatusAccepted || outcome != refused && response.CutShort()
}

// planOf fires the write's rules, and returns what they purge.
func (x *exchange) planOf(effects *effects, outcome writeOutcome) (invalidate.Plan, []rules.Fired) {
	plan := invalidate.Plan{}
	if outcome == refused {
		return plan, nil
	}
	fired := effects.purges.Fire(plan, rules.Cause{
		Request:      x.requestForRules(outcome),
		SessionAfter: effects.sessionAfter,
		Stranger:     !outcome.succeeded() && !x.isSignedIn(),
	})
	return plan, fired
}

// isSignedIn reports whether the request has what any route of the directive counts as credentials.
func (x *exchange) isSignedIn() bool { return x.Credentials.In(&x.request) }

// requestForRules is the request whose values the rules bind. A 2xx to a token that the cache cannot verify shows that
// the backend can, as after a change of the secret. Its claims then count as unknown, so a rule that binds one widens.
func (x *exchange) requestForRules(outcome writeOutcome) *keys.Request {
	if outcome != committed || x.token.State != jwt.Forged {
		return &x.request
	}
	request := x.request
	request.Claims = keys.UnknownDocument()
	return &request
}

// causeOf describes the write for the published notice. It has the rule's path, since the client's may hold a secret.
func (x *exchange) causeOf(effects *effects) string {
	matches := effects.purges.All()
	if len(matches) == 0 {
		return "write"
	}
	return strings.TrimSpace("write " + strings.ToUpper(x.r.Method) + " " + matches[0].Path)
}

// addNamedGroups purges the groups that the backend names in Cache-Group-Invalidation.
func (x *exchange) addNamedGroups(plan invalidate.Plan, header http.Header) {
	purge := plan.Repeated(x.PurgeAgain)
	if groups, ok := invalidate.InvalidatedGroups(header); ok {
		purge.AddGroups(groups...)
		return
	}
	x.node.Telemetry.Quiet().Warn(
		`Cache-Group-Invalidation is not a list of up to 2000 strings, such as "a", "b": ` +
			"purging each route of the directive")
	for _, target := range x.Targets {
		purge.AddRoutes(target.Code)
	}
}

// addLocations purges the URLs that the response names (RFC 9111 section 4.4), in the routes with ttl origin.
func (x *exchange) addLocations(plan invalidate.Plan, header http.Header) {
	for _, name := range []string{"Location", "Content-Location"} {
		target := x.ownURL(header.Get(name))
		if target == nil {
			continue
		}
		request := requestOf(backend.Get(x.r, target, x.r.Header))
		x.addPath(plan, &request, followsOrigin)
	}
}

func followsOrigin(r *directive.Route) bool { return r.Config.TTL == route.Origin }

func anyRoute(*directive.Route) bool { return true }

// addPath purges the resource at a request's path, as the implied purge does, in the routes that pass a test.
func (x *exchange) addPath(plan invalidate.Plan, request *keys.Request, in func(*directive.Route) bool) {
	target := request.HTTP.URL
	for _, i := range x.Table.Candidates(target, nil) {
		if !in(x.Routes[i]) {
			continue
		}
		for _, match := range x.Routes[i].Target.OnOwnPath(target, nil) {
			plan.Add(match, request, true)
		}
	}
}

// ownURL resolves a reference to this site into a URL as the routes see it, without a prefix that Caddy has stripped.
func (x *exchange) ownURL(reference string) *url.URL {
	if reference == "" {
		return nil
	}
	target, err := x.r.URL.Parse(reference)
	if err != nil || !x.isOnSite(target) {
		return nil
	}
	own := &url.URL{Path: target.Path, RawPath: target.RawPath, RawQuery: target.RawQuery}
	original, _ := x.r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	if original.URL == nil {
		return own
	}
	prefix, stripped := strings.CutSuffix(original.URL.Path, x.r.URL.Path)
	if stripped && strings.HasPrefix(own.Path, prefix+"/") {
		own.Path = own.Path[len(prefix):]
		own.RawPath = strings.TrimPrefix(own.RawPath, (&url.URL{Path: prefix}).EscapedPath()) // it keeps a %2F
	}
	return own
}

// isOnSite also takes the site's other hosts: a backend may name its public address whichever one a write came by.
func (x *exchange) isOnSite(target *url.URL) bool {
	name := strings.ToLower(strings.TrimSuffix(target.Host, ":"+target.Port()))
	return target.Host == "" || sameHost(target.Host, x.r.Host) || slices.Contains(x.Hosts, name)
}

// sameHost takes either scheme's default port for none, since a backend behind TLS often sees only HTTP.
func sameHost(a, b string) bool {
	bare := func(host string) string { return strings.TrimSuffix(strings.TrimSuffix(host, ":80"), ":443") }
	return strings.EqualFold(bare(a), bare(b))
}
