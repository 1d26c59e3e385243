package directive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/route"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const maxList = 64 << 20

var errNotReached = errors.New("the request does not reach this directive: check its scheme, host and path, and the rules before the directive")

// Errand is what a request of our own making does at a directive, in place of the usual steps.
type Errand func(*Exchange) error

type errandKey struct{}

// WithErrand gives a request an errand. No client can.
func WithErrand(r *http.Request, errand Errand) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), errandKey{}, errand))
}

// Errand returns the request's errand, or nil.
func (x *Exchange) Errand() Errand {
	errand, _ := x.r.Context().Value(errandKey{}).(Errand)
	return errand
}

// PassOn leaves the request to the next handler.
func (x *Exchange) PassOn() error { return x.next.ServeHTTP(x.w, x.r) }

// Prefetch runs the rounds of each route that has them, through a server's handlers, until the context ends.
func (d *Directive) Prefetch(ctx context.Context, server http.Handler) {
	for _, r := range d.Routes {
		if r.Prefetch != nil && !r.Config.Observe {
			go r.Prefetch.Run(ctx, &warmer{d, r, server}, r.Config.Code, d.node.Report)
		}
	}
}

// warmer implements prefetch.Route.
type warmer struct {
	directive *Directive
	route     *Route
	server    http.Handler
}

func (w *warmer) Claim(keep time.Duration) bool {
	return w.directive.node.Store.Claim("prefetch:"+w.route.Identity()+":"+w.route.Prefetch.Every.String(), keep)
}

func (w *warmer) InPeak() bool {
	node := w.directive.node
	_, inPeak := w.route.Reader.Rules.Schedule.At(node.Store.Clock(node.Now()))
	return inPeak
}

// send runs an errand at this directive, passing any other on the way.
func (w *warmer) send(r *http.Request, errand Errand) error {
	err := errNotReached
	w.server.ServeHTTP(backend.Discard{}, WithErrand(r, func(x *Exchange) error {
		if x.Directive != w.directive {
			return x.PassOn()
		}
		err = errand(x)
		return nil
	}))
	return err
}

func (w *warmer) List(r *http.Request, list backend.Endpoint) (body []byte, err error) {
	err = w.send(r, func(x *Exchange) error {
		target, _ := list.Expand(nil)
		call := backend.Call{Next: list.Handler(x.next), Request: backend.Get(x.r, target, x.r.Header), Limit: maxList}
		response := call.Run()
		if response.Err != nil || response.Spilled != "" || response.Status/100 != 2 {
			return errors.Join(fmt.Errorf("no whole 2xx of up to 64 MiB came: status %d", response.EffectiveStatus()), response.Err)
		}
		body, _ = backend.Decoded(response.Header, response.Body, maxList)
		return nil
	})
	return body, err
}

func (w *warmer) Warm(r *http.Request, bound map[string]keys.Value, within time.Duration, first func(keys.Variant) bool) error {
	return w.send(r, func(x *Exchange) error {
		x.bound = bound
		if matched, err := x.MatchRoute(); !matched || x.Route != w.route {
			return errors.Join(errors.New("the request does not match this route"), err)
		}
		if reason := x.Name(); reason != "" {
			return fmt.Errorf("the request bypasses the cache: %s", reason)
		}
		if !first(x.Job.Slots[0].Variant) {
			return nil
		}
		x.prepareFetch()
		reader := *x.Job.Reader // its entry is for clients without credentials, even under scope private
		reader.Rules.AllowPrivate = slices.Contains(w.route.Config.Force, "private")
		x.Job.Reader, x.Job.Unasked, x.Job.Announce, x.Job.Demands.MinFresh = &reader, true, nil, w.margin(within)
		if s := x.Job.Run(nil).Status; s.Forward != "" && !s.Stored && !s.Collapsed && s.Detail != cachestatus.Purged {
			return fmt.Errorf("the response was not stored: %s", s.Detail)
		}
		return nil
	})
}

// margin is the life that an entry needs now to be fresh at the next round, when a shorter TTL may be in force.
func (w *warmer) margin(within time.Duration) time.Duration {
	node, rules := w.directive.node, &w.route.Reader.Rules
	now := node.Store.Clock(node.Now())
	if w.route.Config.TTL == route.Origin {
		return within
	}
	return within + max(rules.TTLAt(now)-rules.TTLAt(now.Add(within)), 0)
}

// identity is the request as the variant sees it: a prefetch's credentials are no part of it, unless vary names them.
func (x *Exchange) identity() *keys.Request {
	cover := &x.Route.Coverage
	if x.bound == nil || !cover.Private {
		return &x.Request
	}
	request, bare := x.Request, *x.Request.HTTP
	request.HTTP, bare.Header = &bare, bare.Header.Clone()
	maps.DeleteFunc(bare.Header, func(name string, _ []string) bool {
		return cover.Credentials.IsHeader(name) && !slices.Contains(cover.Vary, name)
	})
	return &request
}
