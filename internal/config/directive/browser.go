package directive

import (
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

var usualCredentials = []string{"Authorization", "Cookie"}

// namesTheUser reports whether a param comes from a login, which no Vary can tell other caches about.
func namesTheUser(p keys.Param) bool { return p.Source.NamesTheUser() }

// byCredentials leaves out the session, which is one cookie.
func byCredentials(r *route.Route) bool {
	fromCredentials := func(p keys.Param) bool { return namesTheUser(p) && p.Source.Kind() != keys.FromSession }
	return r.Coverage.Private || r.Needs&keys.FromGate != 0 || slices.ContainsFunc(r.Target.Params, fromCredentials)
}

// varyOf names the request headers that select a route's response, for the caches that browser_cache invites.
func (d *Directive) varyOf(r *route.Route) string {
	names := slices.Clone(r.Coverage.Vary)
	for _, param := range r.Target.Params {
		if param.Source.Kind() == keys.FromHeader {
			names = append(names, param.Source.Name())
		}
	}
	if r.Needs&(keys.FromCookie|keys.FromSession) != 0 {
		names = append(names, "Cookie")
	}
	if r.Needs&keys.FromJWT != 0 && d.Tokens.Header != "" { // also for a request without a token
		names = append(names, d.Tokens.Header)
	}
	if byCredentials(r) {
		names = append(names, usualCredentials...)
	}
	return varyList(names)
}

// VaryFor is the Vary of browser_cache. It adds the headers that only a request can reveal:
// its unknown ones, and the credentials that are known by the words in their names.
func (r *Route) VaryFor(request *keys.Request) string {
	var others []string
	for name := range r.Coverage.UnknownIn(request) {
		others = append(others, name)
	}
	for name := range request.HTTP.Header {
		if r.byCredentials && !slices.Contains(usualCredentials, name) && r.Coverage.Credentials.IsHeader(name) {
			others = append(others, name)
		}
	}
	if others == nil {
		return r.browserVary
	}
	return varyList(append(others, strings.Fields(strings.ReplaceAll(r.browserVary, ",", ""))...))
}

func varyList(names []string) string {
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}
