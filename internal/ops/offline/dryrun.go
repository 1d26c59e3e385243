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
	// Path is as the directive's patterns see it.
	Path string
}

// Given is what a dry run is told of the user, as JSON.
type Given struct {
	// Session is the record of the request's session, or nil to make one up.
	Session []byte
	// Claims are those of a valid token, or nil to read the request's own.
	Claims []byte
}

type trip struct {
	given  Given
	visits []Visit
}

type tripKey struct{}

// DryRun sends a client's request through the config.
func (c *Config) DryRun(r *http.Request, given Given) ([]Visit, error) {
	t := &trip{given: given}
	if r.Host == "" {
		r.Host = c.firstHost()
	}
	end := caddyhttp.HandlerFunc(func(http.ResponseWriter, *http.Request) error { return nil })
	for _, server := range c.serversFor(r) {
		err := server.Routes.Compile(end).ServeHTTP(backend.Discard{}, t.receive(r, server))
		if err != nil || t.visits != nil {
			return t.visits, err
		}
	}
	return nil, nil
}

// firstHost is the one that a bare path is for.
func (c *Config) firstHost() string {
	if hosts := c.Sites[0].Places[0].Hosts(); hosts != nil {
		return hosts[0]
	}
	return "localhost"
}

// receive turns a client's request into what a server hands to its routes.
func (t *trip) receive(r *http.Request, server *caddyhttp.Server) *http.Request {
	received := r.Clone(context.WithValue(r.Context(), tripKey{}, t))
	received.RequestURI = r.URL.RequestURI()
	received.RemoteAddr = "127.0.0.1:0"
	received.URL.Scheme = ""
	received.URL.Host = ""
	received.URL.Path = cmp.Or(r.URL.Path, "/")
	if r.URL.Scheme == "https" {
		received.TLS = &tls.ConnectionState{HandshakeComplete: true, ServerName: r.URL.Hostname()}
	}
	return caddyhttp.PrepareRequest(received, caddy.NewReplacer(), backend.Discard{}, server)
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// serversFor lists those on the URL's port, or else all: a proxy in front may map ports.
func (c *Config) serversFor(r *http.Request) []*caddyhttp.Server {
	port, _ := strconv.Atoi(cmp.Or(r.URL.Port(), defaultPorts[r.URL.Scheme]))
	hasPort := func(listen string) bool {
		address, err := caddy.ParseNetworkAddress(listen)
		return err == nil && address.StartPort <= uint(port) && uint(port) <= address.EndPort
	}
	for _, server := range c.servers {
		if slices.ContainsFunc(server.Listen, hasPort) {
			return []*caddyhttp.Server{server}
		}
	}
	return c.servers
}

// ServeHTTP stands in for the handler's.
func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	t := r.Context().Value(tripKey{}).(*trip)
	forecast, err := pipeline.DryRun(s.Directive, r, assume(s.Directive, r, t.given))
	t.visits = append(t.visits, Visit{Forecast: forecast, Site: s, Path: s.pathOf(r)})
	if err != nil || forecast.Refusal != nil || forecast.Intent == pipeline.Purge {
		return err
	}
	return next.ServeHTTP(w, r)
}

func (s *Site) pathOf(r *http.Request) string {
	if s.Directive.OriginalPaths {
		return r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request).URL.Path
	}
	return r.URL.Path
}
