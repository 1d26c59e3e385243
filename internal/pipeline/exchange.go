package pipeline

import (
	"net/http"
	"net/url"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt"
	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/graphql"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/override"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/filter"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// exchange is the state of one request on its way through a directive.
type exchange struct {
	*Pipeline
	w    http.ResponseWriter
	r    *http.Request
	next caddyhttp.Handler

	// request is what patterns and placeholders read.
	request   keys.Request
	loaded    keys.Kind // the sources that load has read
	body      []byte    // as the client sent it; nil unless it is held whole
	bodyWhole bool
	share     backend.Share // the request's part of the memory for bodies
	sessionID string
	token     jwt.Token
	// bound holds the values that a prefetch gives to params. It is nil for a client's request.
	bound map[string]keys.Value

	// ungated says that a gate has not allowed the request, and leaves the decision to the backend.
	ungated bool
	// passedGate says that some gate gave a yes.
	passedGate bool

	route  *routeState
	path   string      // as the routes' patterns see it
	loose  bool        // the route's path matched only loosely, as in another letter case
	values []string    // the values of the route's params
	cut    *filter.Cut // what the request asks of the route's filter
	query  fetch.Query
	// plainVariant is the one that the read would have without its unknown headers.
	plainVariant keys.Variant
	spot         verify.Spot // under verify auto
	// operation is the kind of GraphQL operation that the request holds, if any.
	operation graphql.Kind
	// whyWrite says why a request that has matched a route counts as a write.
	whyWrite cachestatus.Detail

	// These arrays back the slices of a usual hit, so that the exchange is its only allocation here.
	pathSpace  [3]string
	valueSpace [3]string
	slotSpace  [1]store.Slot
}

func (p *Pipeline) begin(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) *exchange {
	x := &exchange{Pipeline: p, w: w, r: r, next: next, request: requestOf(p.asPatternsSee(r))}
	x.request.Replaced = r
	return x
}

// asPatternsSee returns the request that path patterns match. Under "paths original", that has the path from before
// Caddy's rewrites.
func (p *Pipeline) asPatternsSee(r *http.Request) *http.Request {
	if !p.OriginalPaths {
		return r
	}
	original, _ := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	if original.URL == nil {
		return r
	}
	sent := *r
	sent.URL = &url.URL{Path: original.URL.Path, RawPath: original.URL.RawPath, RawQuery: r.URL.RawQuery}
	return &sent
}

func requestOf(r *http.Request) keys.Request {
	replacer, _ := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	return keys.Request{HTTP: r, Replacer: replacer}
}

// passOn leaves the request to the next handler.
func (x *exchange) passOn() error { return x.next.ServeHTTP(x.w, x.r) }

// load reads the session, the token or the body, as far as needs names them. They are costly, so each is read once.
func (x *exchange) load(needs keys.Kind, maxBody int64) {
	missing := needs &^ x.loaded
	x.loaded |= needs
	if missing&keys.FromSession != 0 {
		x.readSession()
	}
	if missing&keys.FromJWT != 0 {
		x.readToken()
	}
	// A body that was too large for an earlier call may fit this call's limit.
	if needs&keys.FromBody != 0 && !x.bodyWhole {
		x.readBody(maxBody)
	}
}

func (x *exchange) readBody(limit int64) {
	x.readBytes(limit)
	plain := x.body
	if x.bodyWhole && x.r.Header["Content-Encoding"] != nil {
		plain, x.bodyWhole = backend.Decoded(x.r.Header, x.body, limit)
		x.bodyWhole = x.bodyWhole && x.share.TakeUpload(plain)
	}
	if x.bodyWhole {
		x.request.SetBody(plain)
	} else {
		x.request.SetBodyUnknown()
	}
}

// readOpaqueBody reads a body that no param needs, so that the variant can hash its bytes. It is not decompressed or
// parsed, since a few bytes can expand to millions of JSON elements.
func (x *exchange) readOpaqueBody(limit int64) {
	x.readBytes(limit)
	if len(x.body) > 0 {
		x.request.SetOpaqueBody(x.body)
	}
}

// readBytes holds the body as it was sent, if it is within the limit and the buffers have room.
func (x *exchange) readBytes(limit int64) {
	if x.body != nil {
		x.bodyWhole = true
		return
	}
	x.body, x.bodyWhole = x.share.RequestBody(x.r, limit)
	if !x.bodyWhole {
		x.body = nil
	}
}

// whyNoBody is the reason for a body that could not be held.
func (x *exchange) whyNoBody() cachestatus.Detail {
	if x.share.Refused() {
		return cachestatus.Buffers
	}
	return cachestatus.TooLarge
}

// readOverrides finds the methods that a write names besides its own, as in _method. For a form, it reads the body.
func (x *exchange) readOverrides() override.Methods {
	if override.MayBeInBody(x.r) {
		x.load(keys.FromBody, x.MaxBody)
	}
	return override.In(x.r, x.request.Body(), x.bodyWhole)
}
