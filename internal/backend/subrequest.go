package backend

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// routeGroups holds the handle blocks that a request has entered. Sharing the
// map would make a second call skip those that the first took; an empty one
// would let it into a sibling of the block that it is in.
const routeGroups = caddy.CtxKey("route_group")

// Saved is a request as it was before the next handler had it. It costs far less than the copy that can be made of it.
type Saved struct {
	request  *http.Request
	url      url.URL
	replacer *caddy.Replacer // nil outside Caddy
	vars     map[string]any
	groups   map[string]struct{}
}

// Save notes what the next handler may change of a request if it gets a shallow copy with a header of its own.
func Save(r *http.Request) Saved {
	ctx := r.Context()
	vars, _ := ctx.Value(caddyhttp.VarsCtxKey).(map[string]any)
	groups, _ := ctx.Value(routeGroups).(map[string]struct{})
	saved := Saved{request: r, url: *r.URL, vars: maps.Clone(vars), groups: maps.Clone(groups)}
	if outer, ok := ctx.Value(caddy.ReplacerCtxKey).(*caddy.Replacer); ok {
		saved.replacer = new(*outer) // its request may add providers while a fork reads them
	}
	return saved
}

// fork copies the request, with the state that Caddy keeps for it, so that the
// next handler can serve the copy beside the original or after it has ended.
// With a ctx that does not descend from the request's, the copy is detached.
func (s Saved) fork(ctx context.Context, body []byte) *http.Request {
	clone := WithBody(s.request.Clone(ctx), body)
	*clone.URL = s.url
	server, _ := s.request.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	replacer := caddy.NewReplacer()
	fork := caddyhttp.PrepareRequest(clone, replacer, Discard{}, server)
	if s.replacer != nil {
		replacer.Map(s.replacer.Get)
	}
	inherit(s.vars, fork, caddyhttp.VarsCtxKey)
	inherit(s.groups, fork, routeGroups)
	return fork
}

// Again is a fork for asking the backend the same thing once more, as first received.
func (s Saved) Again(ctx context.Context, body []byte) *http.Request {
	fork := s.fork(ctx, body)
	original := s.request.Context().Value(caddyhttp.OriginalRequestCtxKey)
	ctx = context.WithValue(fork.Context(), caddyhttp.OriginalRequestCtxKey, original)
	*fork = *fork.WithContext(ctx) // in place, since the fork's replacer is bound to it
	return fork
}

// Again is Saved.Again for a request as it is now.
func Again(ctx context.Context, r *http.Request, body []byte) *http.Request {
	return Save(r).Again(ctx, body)
}

// Get is a GET of another URL on behalf of a request, with only the given header.
func Get(r *http.Request, target *url.URL, header http.Header) *http.Request {
	get := *r
	get.Method = http.MethodGet
	get.URL = target
	get.RequestURI = target.RequestURI()
	get.Header = header
	get.ContentLength = 0
	get.TransferEncoding = nil
	get.Trailer = nil
	return Save(&get).fork(r.Context(), nil)
}

func inherit[M ~map[string]V, V any](from M, fork *http.Request, key caddy.CtxKey) {
	if into, ok := fork.Context().Value(key).(M); ok {
		maps.Copy(into, from)
	}
}

// WithBody gives a request a body that has been read before.
func WithBody(r *http.Request, body []byte) *http.Request {
	r.Body = http.NoBody
	if len(body) > 0 {
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	return r
}

// Discard is the client of a request that has none.
type Discard struct{}

// Header implements http.ResponseWriter.
func (Discard) Header() http.Header { return http.Header{} }

// Write implements http.ResponseWriter.
func (Discard) Write(data []byte) (int, error) { return len(data), nil }

// WriteHeader implements http.ResponseWriter.
func (Discard) WriteHeader(int) {}
