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

// forkRequest copies a request, with the state that Caddy keeps for it, so that the
// next handler can serve the copy beside the original or after it has ended.
// With a ctx that does not descend from the request's, the copy is detached.
func forkRequest(ctx context.Context, r *http.Request, body []byte) *http.Request {
	parent := r.Context()
	server, _ := parent.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	replacer := caddy.NewReplacer()
	fork := caddyhttp.PrepareRequest(WithBody(r.Clone(ctx), body), replacer, Discard{}, server)
	if outer, ok := parent.Value(caddy.ReplacerCtxKey).(*caddy.Replacer); ok {
		snapshot := *outer // its request may add providers while the fork reads them
		replacer.Map(snapshot.Get)
	}
	inherit[map[string]any](parent, fork, caddyhttp.VarsCtxKey)
	inherit[map[string]struct{}](parent, fork, routeGroups)
	return fork
}

// Again is forkRequest for asking the backend the same thing once more, as first received.
func Again(ctx context.Context, r *http.Request, body []byte) *http.Request {
	fork := forkRequest(ctx, r, body)
	original := r.Context().Value(caddyhttp.OriginalRequestCtxKey)
	ctx = context.WithValue(fork.Context(), caddyhttp.OriginalRequestCtxKey, original)
	*fork = *fork.WithContext(ctx) // in place, since the fork's replacer is bound to it
	return fork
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
	return forkRequest(r.Context(), &get, nil)
}

func inherit[M ~map[string]V, V any](parent context.Context, fork *http.Request, key caddy.CtxKey) {
	from, _ := parent.Value(key).(M)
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
