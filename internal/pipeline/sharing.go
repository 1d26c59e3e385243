package pipeline

import (
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/bearer"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// narrowToClient keeps a request from the entries of those who sent other unknown headers, or a token for another
// purpose. A request with neither keeps the variant that earlier releases gave it.
func (x *exchange) narrowToClient() {
	if x.bound != nil { // a prefetched entry serves every request
		return
	}
	r := x.route
	if x.request.Claims != nil {
		x.narrow(r.SharedByClaim(x.query.Slots), x.request.Purpose)
	}
	x.plainVariant = x.query.Slots[0].Variant
	if digest, found := r.Coverage.UnknownDigest(&x.request); found {
		x.narrow(x.query.Slots, digest)
	}
}

func (x *exchange) narrow(slots []store.Slot, digest keys.Variant) {
	if x.route.Prefetch != nil && len(slots) > 0 { // the request must first look where a prefetched entry would be
		x.query.Narrowing += string(digest[:])
		return
	}
	for i := range slots {
		slots[i].Variant = slots[i].Variant.With(string(digest[:]))
	}
}

// noteUnknownHeaders lets status find the headers that split entries without changing them.
func (x *exchange) noteUnknownHeaders(result *fetch.Result) {
	if result.Kind == fetch.Entry && result.Status.Stored {
		unknown := x.route.Coverage.UnknownIn(&x.request)
		x.node.Telemetry.Advice.Filled(x.route.Config.Code, x.plainVariant, unknown, result.Entry.Body)
	}
}

// isSigned reports whether the backend must get the request just as it was sent, to check its signature.
// A route that names its path is taken at its word about a signature in the query.
func (x *exchange) isSigned() bool {
	r := x.route
	return keys.HasSignedHeader(x.r.Header) ||
		r.IsCatchAll() && r.Config.TTL != route.Origin && keys.HasSignedQuery(x.r.URL.RawQuery)
}

// mayRunOutUnseen reports whether the request's entries are those of credentials whose end the cache cannot see.
// It can see the end of a JWT, and a gate asks the backend about any other credential.
func (x *exchange) mayRunOutUnseen() bool {
	cover := &x.route.Coverage
	return cover.Private && !x.passedGate && !bearer.AllExpire(&cover.Credentials, &x.request)
}

// newPrivateReader makes the reader for such requests, whose TTLs are capped by private_ttl.
func (r *routeState) newPrivateReader(n *node.Node) *fetch.Reader {
	settings := r.Fetch
	settings.Rules = r.PrivateRules()
	return n.NewReader(settings)
}

// hasExpiredToken also looks at the tokens that no jwt block verifies.
func (x *exchange) hasExpiredToken() bool {
	return bearer.Expired(&x.route.Coverage.Credentials, x.r, time.Now)
}
