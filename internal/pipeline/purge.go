package pipeline

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// purge returns once what the write has changed is purged on each node, or owed.
func (x *exchange) purge(effects *effects, response *backend.Response, outcome Outcome) {
	plan, fired := x.planOf(effects, outcome)
	if !response.Streamed { // else this is its second purge
		x.node.NotePurges(fired, effects.name)
	}
	said := response.Said()
	x.addNamedGroups(plan, said)
	if outcome == Committed || outcome == Redirected {
		x.addLocations(plan, said)
	}
	apply := x.node.Purger.Apply
	if mayCommitLater(response, outcome) {
		apply = x.node.Purger.ApplyUncommitted
	}
	_ = apply(plan, x.causeOf(effects), outcome == Unknown) // one that fails is owed
}

func mayCommitLater(response *backend.Response, outcome Outcome) bool {
	return outcome == Unknown || response.Status == http.StatusAccepted || outcome != Refused && response.CutShort()
}

// planOf is what the rules purge.
func (x *exchange) planOf(effects *effects, outcome Outcome) (invalidate.Plan, []rules.Fired) {
	plan := invalidate.Plan{}
	if outcome == Refused {
		return plan, nil
	}
	fired := effects.purges.Fire(plan, rules.Cause{
		Request:      &x.request,
		SessionAfter: effects.sessionAfter,
		Stranger:     outcome != Committed && !x.Credentials.In(&x.request),
	})
	return plan, fired
}

// causeOf names the write by its rule's path, since the client's may hold anything.
func (x *exchange) causeOf(effects *effects) string {
	matches := effects.purges.All()
	if len(matches) == 0 {
		return "write"
	}
	return strings.TrimSpace("write " + strings.ToUpper(x.r.Method) + " " + matches[0].Path)
}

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

// addLocations follows RFC 9111 section 4.4, for the routes that follow the backend's headers.
func (x *exchange) addLocations(plan invalidate.Plan, header http.Header) {
	for _, name := range []string{"Location", "Content-Location"} {
		target := x.ownURL(header.Get(name))
		if target == nil {
			continue
		}
		request := requestOf(backend.Get(x.r, target, x.r.Header))
		for _, i := range x.Table.Candidates(target, nil) {
			r := x.Routes[i]
			if r.Config.TTL != route.Origin {
				continue
			}
			for _, match := range r.Target.OnOwnPath(target, nil) {
				plan.Add(match, &request, true)
			}
		}
	}
}

// ownURL resolves a reference to this host into a URL as the routes see it, without a prefix that Caddy has stripped.
func (x *exchange) ownURL(reference string) *url.URL {
	if reference == "" {
		return nil
	}
	target, err := x.r.URL.Parse(reference)
	if err != nil || target.Host != "" && !sameHost(target.Host, x.r.Host) {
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
		own.RawPath = ""
	}
	return own
}

// sameHost takes either scheme's default port for none, since a backend behind TLS often sees only HTTP.
func sameHost(a, b string) bool {
	bare := func(host string) string { return strings.TrimSuffix(strings.TrimSuffix(host, ":80"), ":443") }
	return strings.EqualFold(bare(a), bare(b))
}
