package pipeline

import (
	"net/http"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// CoversHeader implements fetch.Coverage: it reports whether each value of a header has its own variant.
func (r *routeState) CoversHeader(name string) bool { return slices.Contains(r.Coverage.Vary, name) }

// CoversQuery implements fetch.Coverage: it reports whether each value of a query name has its own variant.
// A name that a param reads does not count, since as= and default= map several values to one.
func (r *routeState) CoversQuery(name string) bool {
	filtered := r.Filter != nil && slices.Contains(r.Filter.Names, name)
	return !filtered && !r.Coverage.IgnoreQuery.Match(name) && !slices.Contains(r.Coverage.ParamQuery, name)
}

// Varying implements fetch.Coverage.
func (r *routeState) Varying(v keys.Variant, names []string, request http.Header) keys.Variant {
	return r.Coverage.Credentials.Varying(v, names, request)
}

// IsSetLater implements fetch.Coverage.
func (r *routeState) IsSetLater(name string) bool { return r.LaterHeaders.Match(name) }

// Sent implements fetch.Coverage.
func (r *routeState) Sent(request *http.Request, value string) (sent, inVariant bool) {
	return r.Coverage.Sent(request, value)
}
