package pipeline

import (
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/graphql"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
)

// read answers a request on a route.
func (x *exchange) read() error {
	if reason := x.whyBypass(); reason != "" {
		return x.bypass(reason)
	}
	if x.route.Config.Observe {
		return x.observe()
	}
	result := x.readThrough()
	x.verifySometimes(&result)
	return x.answer(&result)
}

// readThrough looks in this process's memory, and only then asks the store and the backend.
func (x *exchange) readThrough() fetch.Result {
	if hit, found := x.query.Peek(); found && hit.Reserve(&x.share, x.r) {
		return fetch.Result{Kind: fetch.Entry, Reply: hit}
	}
	result := x.newRead().Run()
	x.noteUnknownHeaders(&result)
	return result
}

// newRead prepares a read from the store or the backend. A hit from memory needs none of this, and saves its cost.
func (x *exchange) newRead() *fetch.Read {
	if x.query.Slots != nil {
		x.route.Mark(x.query.Slots, x.values)
		x.route.SetOwner(x.query.Slots, x.identity())
	}
	return &fetch.Read{
		Query:        x.query,
		Next:         x.readBackend(),
		Body:         x.body,
		Client:       x.w,
		Share:        &x.share,
		Session:      x.sessionOf(x.route.Target.Params),
		NeedsWhole:   x.cut != nil,
		Tagger:       x.tagger(),
		Unidentified: x.route.Unidentified(x.identity()),
		GraphQL:      x.operation != graphql.None,
	}
}

// bypass leaves the request to the backend. The route's filter still applies, since the backend may not know it.
func (x *exchange) bypass(reason cachestatus.Detail) error {
	reply.RestoreTags(x.r.Header)
	if x.cut == nil {
		return x.forward(cachestatus.Bypassed(reason))
	}
	result := x.newRead().Direct(reason)
	if result.Kind == fetch.PassOn {
		return x.forward(result.Status)
	}
	return x.answer(&result)
}

// forward passes the request on as it came, less the names that a filter takes.
func (x *exchange) forward(status cachestatus.Status) error {
	x.count(&status)
	x.share.DropResponse() // one that was too large to hold must take no room while a slow client reads
	request := x.query.Request
	if x.body != nil {
		backend.WithBody(request, x.body)
	}
	return status.Follow(x.w, func(w http.ResponseWriter) error { return x.readBackend().ServeHTTP(w, request) })
}

func (x *exchange) answer(result *fetch.Result) error {
	if result.Request != nil {
		x.query.Request = result.Request
	}
	switch {
	case result.Kind == fetch.PassOn && result.Status.Forward == cachestatus.Bypass:
		return x.bypass(result.Status.Detail)
	case result.Kind == fetch.PassOn:
		return x.forward(result.Status)
	case result.Kind == fetch.Entry:
		x.applyFilter(&result.Reply)
		x.inviteBrowsers(&result.Reply)
		result.BeginSending(&x.share, x.w, x.r)
	}
	x.count(&result.Status)
	return result.Send(x.w, x.r)
}

func (x *exchange) inviteBrowsers(p *reply.Reply) {
	if audience := x.route.Config.BrowserCache; audience != "" {
		p.BrowserCache = audience
		p.BrowserVary = x.route.VaryFor(&x.request)
	}
}

// count counts the request on its route, and under debug adds the key to its status.
func (x *exchange) count(status *cachestatus.Status) {
	x.route.count(status.Result(), x.request.Replacer)
	if x.route.Config.Debug && len(x.query.Slots) > 0 {
		status.Key = x.query.Slots[0].Key
	}
}
