package pipeline

import (
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/headerhook"
)

// readBackend is the next handler as a read calls it. Each backend response of a read passes through it: that of a
// miss, a bypass, observe, a background refresh, a comparison, and a request that no route takes.
type readBackend struct {
	*Pipeline
	next  caddyhttp.Handler
	route *routeState // nil if no route takes the request
}

func (x *exchange) readBackend() *readBackend {
	return &readBackend{Pipeline: x.Pipeline, next: x.next, route: x.route}
}

// ServeHTTP calls the backend, and acts on the response's header before the client or the store gets it.
// It may run after the client's request has ended, so it must not use the exchange.
func (b *readBackend) ServeHTTP(w http.ResponseWriter, r *http.Request) error {
	sent := b.credentialsOf(r)
	asked := *r // a later rewrite, as that of php_fastcgi, changes the request in place
	asked.URL = new(*r.URL)
	defer hideTrailedReadSet(w)
	respond := func(w http.ResponseWriter) error { return b.next.ServeHTTP(w, r) }
	return headerhook.Run(w, respond, func(status int) {
		hideReadSet(r, w.Header())
		sent.endIfOver(&asked, status, w.Header())
		b.awaitFeedIfWritten(&asked, status, w.Header())
	})
}
