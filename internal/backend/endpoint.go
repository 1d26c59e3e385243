package backend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

const (
	remoteTimeout   = 10 * time.Second
	remoteIdleConns = 64
)

// remote follows no redirect, since that is an answer, and uses no proxy from the environment.
var remote = &http.Transport{
	MaxIdleConnsPerHost: remoteIdleConns,
	IdleConnTimeout:     time.Minute,
	ForceAttemptHTTP2:   true,
}

// Endpoint is a URL template: a path that the next handler serves, or a URL on a fixed host.
type Endpoint struct {
	*keys.Template
	// Remote says that it has a scheme and host.
	Remote bool
}

// ParseEndpoint reads an endpoint whose placeholders become params.
func ParseEndpoint(text string, params *keys.Params, allowed keys.Kind, expand conf.Expander) (Endpoint, error) {
	expanded, err := expand(text)
	if err != nil {
		return Endpoint{}, err
	}
	scheme, rest, _ := strings.Cut(expanded, "://")
	host, _, _ := strings.Cut(rest, "/")
	e := Endpoint{Remote: strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https")}
	switch {
	case e.Remote && (host == "" || strings.ContainsAny(host, "{?")):
		return e, fmt.Errorf("%q needs a fixed host, with a slash after it: no request may choose where it goes", text)
	case !e.Remote && (!strings.HasPrefix(expanded, "/") || strings.HasPrefix(expanded, "//")):
		return e, fmt.Errorf("%q is neither a path nor a URL: start it with / or http(s)://", text)
	}
	e.Template, err = keys.ParseURL(expanded, params, allowed)
	if err != nil {
		return e, errors.New(strings.ReplaceAll(err.Error(), expanded, text)) // the environment may hold a secret
	}
	sample := slices.Repeat([]string{"0"}, len(*params))
	if _, ok := e.Expand(sample); !ok {
		return e, fmt.Errorf("%q is not a valid URL: percent-encode its special characters", text)
	}
	return e, nil
}

// Expand makes the URL. It fails for a value that is missing or a dot segment.
func (e Endpoint) Expand(values []string) (*url.URL, bool) {
	text, ok := e.URL(values)
	target, err := url.Parse(text)
	return target, ok && err == nil
}

// Handler is who serves the endpoint.
func (e Endpoint) Handler(next caddyhttp.Handler) caddyhttp.Handler {
	if e.Remote {
		return caddyhttp.HandlerFunc(serveRemote)
	}
	return next
}

func serveRemote(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), remoteTimeout)
	defer cancel()
	request := (&http.Request{Method: r.Method, URL: r.URL, Header: r.Header.Clone()}).WithContext(ctx)
	request.Header.Set("X-Forwarded-Host", r.Host)
	password, hasPassword := r.URL.User.Password()
	if hasPassword && request.Header["Authorization"] == nil {
		request.SetBasicAuth(r.URL.User.Username(), password)
	}
	response, err := remote.RoundTrip(request)
	if err != nil {
		return caddyhttp.Error(http.StatusBadGateway, err)
	}
	defer response.Body.Close()
	maps.Copy(w.Header(), response.Header)
	maps.DeleteFunc(w.Header(), func(name string, _ []string) bool { return policy.HopByHop(name, response.Header) })
	w.WriteHeader(response.StatusCode)
	_, err = io.Copy(w, response.Body)
	return err
}
