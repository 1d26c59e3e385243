package offline

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"slices"
	"strconv"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/pipeline"
)

// Visit is a request's dry run at one directive.
type Visit struct {
	pipeline.Forecast
	Site *Site
	// Path is after Caddy's rewrites.
	Path string
}

type trip struct {
	session []byte
	visits  []Visit
}

type tripKey struct{}

// DryRun sends a client's request through the config. session is the record of its session, or nil to make one up.
func (c *Config) DryRun(r *http.Request, session []byte) ([]Visit, error) {
	t := &trip{session: session}
	if r.Host == "" { // a bare path is for the first site
		r.Host = or(c.Sites[0].hosts, []string{"localhost"})[0]
	}
	for _, server := range c.serversFor(r) {
		received := r.Clone(context.WithValue(r.Context(), tripKey{}, t))
		received.RequestURI, received.RemoteAddr = r.URL.RequestURI(), "127.0.0.1:0"
		received.URL.Scheme, received.URL.Host, received.URL.Path = "", "", cmp.Or(r.URL.Path, "/")
		if r.URL.Scheme == "https" {
			received.TLS = &tls.ConnectionState{HandshakeComplete: true, ServerName: r.URL.Hostname()}
		}
		end := caddyhttp.HandlerFunc(func(http.ResponseWriter, *http.Request) error { return nil })
		w := backend.Discard{}
		if err := server.Routes.Compile(end).ServeHTTP(w, caddyhttp.PrepareRequest(received, caddy.NewReplacer(), w, server)); err != nil || t.visits != nil {
			return t.visits, err
		}
	}
	return nil, nil
}

// serversFor lists those on the URL's port, or else all: a proxy in front may map ports.
func (c *Config) serversFor(r *http.Request) []*caddyhttp.Server {
	port, _ := strconv.Atoi(cmp.Or(r.URL.Port(), map[string]string{"http": "80", "https": "443"}[r.URL.Scheme]))
	for _, server := range c.servers {
		if slices.ContainsFunc(server.Listen, func(listen string) bool {
			address, err := caddy.ParseNetworkAddress(listen)
			return err == nil && address.StartPort <= uint(port) && uint(port) <= address.EndPort
		}) {
			return []*caddyhttp.Server{server}
		}
	}
	return c.servers
}

// ServeHTTP stands in for the handler's.
func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	t := r.Context().Value(tripKey{}).(*trip)
	forecast, err := pipeline.DryRun(s.Directive, r, assume(s.Directive, r, t.session))
	if t.visits = append(t.visits, Visit{forecast, s, r.URL.Path}); err != nil || forecast.Refusal != nil {
		return err
	}
	return next.ServeHTTP(w, r)
}
