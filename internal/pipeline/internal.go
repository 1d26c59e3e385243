package pipeline

import (
	"context"
	"errors"
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
)

var errNotReached = errors.New(
	"the request does not reach this directive: check its scheme, host and path, and the rules before the directive")

// internalRequest is a request that the cache makes itself, for a prefetch. It goes through the server's handlers as a
// client's would. At the directive that sent it, steps runs in place of the usual path.
type internalRequest struct {
	to    *Pipeline
	steps func(*exchange) error
	err   error
}

type internalKey struct{}

// internalRequestOf returns nil for a client's request.
func internalRequestOf(r *http.Request) *internalRequest {
	internal, _ := r.Context().Value(internalKey{}).(*internalRequest)
	return internal
}

// sendInternal sends an internal request through the server. It returns the error of steps, or errNotReached.
func (p *Pipeline) sendInternal(server http.Handler, r *http.Request, steps func(*exchange) error) error {
	internal := &internalRequest{to: p, steps: steps, err: errNotReached}
	server.ServeHTTP(backend.Discard{}, r.WithContext(context.WithValue(r.Context(), internalKey{}, internal)))
	return internal.err
}

func (i *internalRequest) serve(x *exchange) error {
	if x.Pipeline != i.to {
		return x.passOn()
	}
	i.err = i.steps(x)
	return nil
}
