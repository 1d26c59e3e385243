package pipeline

import (
	"math/rand/v2"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice/suggest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// verifySometimes compares a share of the hits with the backend, in the background.
func (x *exchange) verifySometimes(result *fetch.Result) {
	share := x.route.Config.Verify
	if share == nil || result.Kind != fetch.Entry || result.Status.Result() != cachestatus.ResultHit {
		return
	}
	if rand.Float64()*100 < share.Percent {
		x.node.Verifier.Verify(x.newRead(), x.verifyTerms())
	}
}

// observe lets the backend answer, and counts what the cache would have done.
func (x *exchange) observe() error {
	read := x.newRead()
	o := read.Observe()
	x.route.count(o.Result, x.request.Replacer)
	if o.Result == cachestatus.ResultHit {
		x.node.Verifier.Compare(read, o.Seen, o.Response, x.verifyTerms())
	}
	status := cachestatus.Bypassed(cachestatus.Observe)
	if o.Response.Spilled == "" {
		return status.Follow(x.w, o.Response.Relay)
	}
	status.AddTo(o.Response.Header)
	o.Response.Stream(false)
	return o.Response.Relay(x.w)
}

func (x *exchange) verifyTerms() verify.Terms {
	r := x.route
	terms := verify.Terms{
		Route:  suggest.Describe(r.Route.Route),
		Again:  r.Target.Again,
		Events: hasEventRule(&r.Target) || hasEventRule(x.Rules.ClassOf(&r.Target)),
	}
	if r.Config.Verify != nil {
		terms.Ignore = r.Config.Verify.Ignore
	}
	return terms
}

func hasEventRule(target *invalidate.Target) bool {
	isEvent := func(trigger *invalidate.Trigger) bool { return trigger.Events != nil }
	return target != nil && slices.ContainsFunc(target.Triggers, isEvent)
}
