package gate

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

var refused = cachestatus.Bypassed(cachestatus.Gate)

func passes(code int) bool { return code >= http.StatusOK && code < http.StatusMultipleChoices }

// Guards reports whether the gate applies to a URL, and gives the request its path params.
func (g *Gate) Guards(r *keys.Request) bool {
	for _, pattern := range g.Patterns {
		if values, ok := pattern.Generous(r.HTTP.URL); ok {
			r.PathNames, r.PathValues = pattern.Names(), values
			return true
		}
	}
	r.PathNames = nil
	return g.Patterns == nil
}

// AlwaysGuards reports whether no request that matches a pattern gets by unchecked.
func (g *Gate) AlwaysGuards(pattern *keys.Pattern) bool {
	return !g.Config.Optional && (g.Patterns == nil || slices.ContainsFunc(g.Patterns, func(p *keys.Pattern) bool { return p.Covers(pattern) }))
}

// Question is one request's check.
type Question struct {
	URL    *url.URL
	Slot   store.Slot
	values []string
}

// Question works out the check for a request that the gate guards. It is nil
// if the gate is skipped. The error is the refusal of a request that cannot be checked.
func (g *Gate) Question(r *keys.Request) (*Question, error) {
	values, state := g.Target.Params.Read(r, nil)
	switch {
	case state == keys.Unknown && g.Needs&keys.FromSession != 0 && !r.Session.IsObject():
		return nil, g.refusal(http.StatusServiceUnavailable, "the session cannot be read")
	case state > keys.Present, keys.HidesHeaders(r.HTTP.Header), (r.PathNames != nil || g.mayReadPath) && !keys.Canonical(r.HTTP.URL):
		return nil, g.refusal(http.StatusBadRequest, "the request is ambiguous")
	case state == keys.Missing && g.Config.Optional:
		return nil, nil
	case state == keys.Missing:
		return nil, g.refusal(http.StatusUnauthorized, "a param has no value")
	}
	target, ok := g.check.Expand(values)
	if !ok {
		return nil, g.refusal(http.StatusBadRequest, "a value is a dot segment")
	}
	var credentials string
	if g.ByCredentials || g.lacksValue(r) {
		credentials = g.credentials.Digest(r)
	}
	if i := g.Target.Params.Index(credentialsParam); i >= 0 {
		values[i] = credentials
	}
	variant := keys.Origin(g.seed, r.HTTP).With(target.String(), credentials).With(values...)
	return &Question{target, store.Slot{Key: g.Target.KeyOf(values), Variant: variant, MaxVariants: route.DefaultMaxVariants}, values}, nil
}

// lacksValue reports whether a param is left out or has its default, and so does not say who is asking.
func (g *Gate) lacksValue(r *keys.Request) bool {
	for i := range g.Target.Params {
		if p := &g.Target.Params[i]; (p.Optional || p.Default != "") && r.Value(&p.Source).State != keys.Present {
			return true
		}
	}
	return false
}

func (g *Gate) refusal(code int, why string) error {
	return caddyhttp.Error(code, fmt.Errorf("gate %s: %s", g.Config.Name, why))
}

// Verdict is how a check ended.
type Verdict struct {
	Result cachestatus.Result
	// Answer is the body of a yes.
	Answer []byte
	// Refuse is nil for a yes. Otherwise it ends the client's response.
	Refuse func(http.ResponseWriter) error
}

// Ask gets the verdict from the cache or the backend. unchanged must hold for a yes to be kept.
func (g *Gate) Ask(q *Question, w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, unchanged func() bool) Verdict {
	var held reply.Reply
	if peek := g.job(q, r); peek.Peek(&held) && passes(held.Entry.Status) {
		return Verdict{Result: cachestatus.ResultHit, Answer: held.Entry.Body}
	}
	job := g.job(q, backend.Get(r, q.URL, g.headerOf(r)))
	job.Slots[0].Marks = g.Target.MarksOf(q.values)
	job.Next, job.Whole, job.Unchanged = g.check.Handler(next), passes, unchanged
	job.Announce = func(_ cachestatus.Status, header http.Header) { refused.AddTo(header) }
	result := job.Run(w)
	if result.Status.Forward == cachestatus.Bypass {
		result = job.Direct(w, result.Status.Detail)
	}
	if result.Status.Detail == cachestatus.ServedStale { // a gate has no stale-if-error
		result = fetch.Result{Reply: reply.Reply{Status: refused}}
	}
	if result.Entry != nil && passes(result.Entry.Status) {
		return Verdict{Result: result.Status.Result(), Answer: result.Entry.Body}
	}
	return Verdict{Result: result.Status.Result(), Refuse: func(w http.ResponseWriter) error { return g.relay(result, w, r) }}
}

func (g *Gate) job(q *Question, r *http.Request) fetch.Job {
	// MinFresh rules out stale-while-revalidate, whatever the check's header says.
	return fetch.Job{Reader: &g.Reader, Request: r, Slots: []store.Slot{q.Slot}, Demands: policy.Demands{MinFresh: time.Nanosecond}}
}

func (g *Gate) headerOf(r *http.Request) http.Header {
	header := http.Header{"Accept": {"application/json, */*"}}
	for name, values := range r.Header {
		if g.credentials.IsHeader(name) || slices.Contains(g.forwarded, name) {
			header[name] = values
		}
	}
	return header
}

// relay sends the check's own refusal, and fails closed if it made none.
func (g *Gate) relay(result fetch.Result, w http.ResponseWriter, r *http.Request) error {
	switch {
	case result.Streamed:
		return result.Relay(w)
	case result.Entry != nil:
		result.Status = refused
		result.Send(w, r)
		return nil
	}
	refused.AddTo(w.Header())
	var err error
	if result.Relay != nil {
		err = result.Relay(backend.Discard{})
	}
	if !errors.As(err, new(caddyhttp.HandlerError)) {
		return g.refusal(http.StatusBadGateway, "the check gave no whole answer of up to 4 MiB")
	}
	return err
}
