package pipeline

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const maxList = 64 << 20

// Prefetch starts the prefetch of each route that has one. Its requests go through server until the context ends.
func (p *Pipeline) Prefetch(ctx context.Context, server http.Handler) {
	for _, r := range p.routes {
		if r.Prefetch != nil && !r.Config.Observe {
			w := &warmer{Pipeline: p, route: r, server: server}
			p.node.Background.Go(func() { r.Prefetch.Run(ctx, w, r.Config.Code, p.node.Telemetry) })
		}
	}
}

// warmer implements prefetch.Route.
type warmer struct {
	*Pipeline
	route  *routeState
	server http.Handler
}

func (w *warmer) Claim(keep time.Duration) bool {
	return w.node.Store.Claim("prefetch:"+w.route.Identity()+":"+w.route.Prefetch.Every.String(), keep)
}

func (w *warmer) now() time.Time { return w.node.Store.Clock(w.node.Now()) }

func (w *warmer) InPeak() bool {
	_, inPeak := w.route.Fetch.Rules.Schedule.At(w.now())
	return inPeak
}

func (w *warmer) List(r *http.Request, list backend.Endpoint) (body []byte, err error) {
	err = w.sendInternal(w.server, r, func(x *exchange) error {
		target, _ := list.Expand(nil)
		request := backend.Get(x.r, target, x.r.Header)
		response := backend.Call{Next: list.Handler(x.next), Request: request, Limit: maxList}.Run()
		response.Abandon()
		if !response.Whole() || response.Status/100 != 2 {
			err := fmt.Errorf("no whole 2xx of up to 64 MiB came: status %d", response.EffectiveStatus())
			return errors.Join(err, response.Err)
		}
		body, _ = backend.Decoded(response.Header, response.Body, maxList)
		return nil
	})
	return body, err
}

func (w *warmer) Warm(
	r *http.Request, bound map[string]keys.Value, within time.Duration, first func(keys.Variant) bool,
) error {
	return w.sendInternal(w.server, r, func(x *exchange) error {
		x.bound = bound
		if err := x.matchRoute(); err != nil || x.route != w.route {
			return errors.Join(errors.New("the request does not match this route"), err)
		}
		if reason := x.name(); reason != "" {
			return fmt.Errorf("the request bypasses the cache: %s", reason)
		}
		if x.feedDown(x.route.tables) || !first(x.query.Slots[0].Variant) {
			return nil
		}
		return w.fill(x.newRead(), within)
	})
}

func (w *warmer) fill(read *fetch.Read, within time.Duration) error {
	// The entry is for clients without credentials, even under scope private.
	settings := w.route.Fetch
	settings.Rules.AllowPrivate = slices.Contains(w.route.Config.Force, "private")
	read.Reader = w.node.NewReader(settings)
	read.Client = nil
	read.Prefetch = true
	read.Demands.MinFresh = w.margin(within)

	status := read.Run().Status
	if status.Forward == "" || status.Stored || status.Collapsed || status.Detail == cachestatus.Purged {
		return nil
	}
	return fmt.Errorf("the response was not stored: %s", status.Detail)
}

// margin is how long an entry must still be fresh for this round to leave it alone: until the next round, and longer
// by as much as the end of a peak shortens the TTL before then.
func (w *warmer) margin(within time.Duration) time.Duration {
	if w.route.Config.TTL == route.Origin {
		return within
	}
	rules := &w.route.Fetch.Rules
	now := w.now()
	return within + max(rules.TTLAt(now)-rules.TTLAt(now.Add(within)), 0)
}
