package prefetch

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	maxItems = 100_000
	// longestCall ends a call that hangs, which would hold up all later rounds.
	longestCall = 150 * time.Second
)

// Route is the route that a Plan warms. Its requests pass through the server's handlers as a client's would.
type Route interface {
	// Claim reports whether this node may run the round, and keeps others from it for a while.
	Claim(keep time.Duration) bool
	InPeak() bool
	// List sends a request to the directive, and from there fetches the endpoint.
	List(r *http.Request, list backend.Endpoint) ([]byte, error)
	// Warm fills a request's entry if it would be stale within a time, unless first says that another request has.
	Warm(r *http.Request, bound map[string]keys.Value, within time.Duration, first func(keys.Variant) bool) error
}

// Run makes rounds until the context ends. One node keeps the claim from round
// to round. The others ask often, so that a round is not a whole period late
// when that node dies, Redis comes back or a peak begins.
func (p *Plan) Run(ctx context.Context, route Route, code string, report *telemetry.Telemetry) {
	for ctx.Err() == nil {
		next := time.After(p.slack())
		if (!p.PeakOnly || route.InPeak()) && route.Claim(p.Every+p.slack()) {
			next = time.After(p.Every)
			if err := p.claimedRound(ctx, route, report); err != nil && ctx.Err() == nil {
				report.Quiet().Warn("prefetch of "+code+" failed: the old entries stay", zap.Error(err))
			}
		}
		select {
		case <-ctx.Done():
		case <-next:
		}
	}
}

// slack is how late a round may be before another node takes over.
func (p *Plan) slack() time.Duration { return min(p.Every, time.Second) }

func (p *Plan) claimedRound(ctx context.Context, route Route, report *telemetry.Telemetry) error {
	defer report.Recover()
	keeper := background.NewGroup(report)
	defer keeper.Stop()
	keeper.Go(func() { p.keepClaim(keeper.Context(), route) })
	return p.round(ctx, route, report)
}

// keepClaim renews the claim for as long as a round overruns its period.
func (p *Plan) keepClaim(ctx context.Context, route Route) {
	wait := p.Every
	for background.Sleep(ctx, wait) {
		route.Claim(2 * p.slack())
		wait = p.slack() / 2
	}
}

func (p *Plan) round(ctx context.Context, route Route, report *telemetry.Telemetry) error {
	items, err := p.items(ctx, route)
	if err != nil {
		return fmt.Errorf("list: %w", err)
	}
	var seen sync.Map
	first := func(variant keys.Variant) bool {
		_, again := seen.LoadOrStore(variant, true)
		return !again
	}
	var batch errgroup.Group
	batch.SetLimit(p.batch)
	for _, item := range items {
		if ctx.Err() != nil {
			break
		}
		batch.Go(func() error {
			defer report.Recover()
			return p.warm(ctx, route, item, first)
		})
	}
	return batch.Wait()
}

func (p *Plan) items(ctx context.Context, route Route) ([]*keys.Document, error) {
	if p.list == nil {
		return []*keys.Document{nil}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, longestCall)
	defer cancel()
	// Only a request gets hold of the next handler, so one with stand-in values carries the fetch there.
	carrier, _ := p.request.Expand(slices.Repeat([]string{"0"}, len(p.params)))
	body, err := route.List(p.newRequest(ctx, carrier), *p.list)
	if err != nil {
		return nil, err
	}
	document, _ := jsonpath.Document(body)
	array, _ := p.rows.Find(document)
	if !array.IsArray() {
		return nil, fmt.Errorf("the answer has no JSON array at %q", strings.Join(p.rows, "."))
	}
	var items []*keys.Document
	for _, item := range array.ForEach {
		if len(items) == maxItems {
			return nil, fmt.Errorf("it has more than %d items", maxItems)
		}
		items = append(items, keys.JSONDocument([]byte(item.Raw)))
	}
	return items, nil
}

func (p *Plan) warm(ctx context.Context, route Route, item *keys.Document, first func(keys.Variant) bool) error {
	from := &keys.Request{Message: item}
	values, _ := p.params.Read(from, nil)
	target, ok := p.request.Expand(values)
	if !ok {
		return errors.New("an item lacks a usable value for the request's URL")
	}
	bound := map[string]keys.Value{}
	for name, source := range p.bind {
		bound[name] = from.Value(&source)
	}
	ctx, cancel := context.WithTimeout(ctx, longestCall)
	defer cancel()
	return route.Warm(p.newRequest(ctx, target), bound, p.Every, first)
}

// newRequest is a GET as a server would have received it.
func (p *Plan) newRequest(ctx context.Context, target *url.URL) *http.Request {
	r := &http.Request{
		Method:     http.MethodGet,
		Host:       target.Host,
		RequestURI: target.RequestURI(),
		URL: &url.URL{
			Path:     "/" + strings.TrimPrefix(target.Path, "/"),
			RawPath:  target.RawPath,
			RawQuery: target.RawQuery,
		},
		Proto:      "HTTP/1.1",
		ProtoMajor: 1,
		ProtoMinor: 1,
		Header:     p.header.Clone(),
		Body:       http.NoBody,
		RemoteAddr: "127.0.0.1:0",
	}
	if target.Scheme == "https" {
		r.TLS = &tls.ConnectionState{Version: tls.VersionTLS13, HandshakeComplete: true, ServerName: target.Hostname()}
	}
	return r.WithContext(ctx)
}
