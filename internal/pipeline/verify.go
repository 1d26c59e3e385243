package pipeline

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice/suggest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// isVolatile reports whether spot checks have found that the answers to paths like this one change by themselves.
func (x *exchange) isVolatile() bool {
	if !x.route.HasSpotChecks() {
		return false
	}
	x.spot = x.node.Verifier.Spot(x.route.ShapesName(), x.path, x.r.URL.RawQuery)
	if x.spot.Volatile {
		x.offerSpotCheck()
		return true
	}
	// Entries from before the shape was cached again are misses, for as long as one may be left.
	age := x.spot.MaxAge()
	if age > 0 && age < x.route.Fetch.Rules.Retention(policy.Terms{Lifetime: policy.Unlimited}) {
		x.query.Demands.MaxAge = min(age, cmp.Or(x.query.Demands.MaxAge, age))
	}
	return false
}

// verifySometimes compares some of the hits with the backend, in the background.
func (x *exchange) verifySometimes(result *fetch.Result) {
	config := x.route.Config.Verify
	switch {
	case config == nil || result.Kind != fetch.Entry || result.Status.Result() != cachestatus.ResultHit:
	case config.Auto:
		x.offerSpotCheck()
	case rand.Float64()*100 < config.Percent:
		x.node.Verifier.Verify(x.newRead(), x.verifyTerms())
	}
}

func (x *exchange) offerSpotCheck() {
	if x.node.Verifier.Wants(&x.spot) {
		terms := x.verifyTerms()
		terms.FallBack = x.fallBack()
		if terms.Credentialed && x.route.Coverage.Private {
			terms.EndCredentials = x.credentialsOf(x.r).end
		}
		x.node.Verifier.Offer(x.spot, x.newRead(), terms)
	}
}

// fallBack is what an unseen change purges: each route that takes a fall-back, or else this route alone.
func (x *exchange) fallBack() verify.FallBack {
	target := &x.route.Target
	plan := invalidate.Plan{}
	if !x.Rules.TakesFallBack(target) {
		plan.Repeated(target.Again).AddRoutes(target.Code)
		return verify.FallBack{Name: x.route.Identity(), Plan: plan}
	}
	x.Rules.AddAllForFallBacks(plan)
	return verify.FallBack{Name: x.Rules.GuardName(), Plan: plan}
}

// observe lets the backend answer, and counts what the cache would have done.
func (x *exchange) observe() error {
	read := x.newRead()
	o := read.Observe()
	x.route.count(o.Result, x.request.Replacer)
	if o.Result == cachestatus.ResultHit {
		x.node.Verifier.Compare(read, o.Seen, o.Response, x.verifyTerms())
	}
	response := o.Response // so that a slow client does not keep the entry that was seen alive
	status := cachestatus.Bypassed(cachestatus.Observe)
	if response.Spilled == "" {
		return status.Follow(x.w, response.Relay)
	}
	status.AddTo(response.Header)
	response.Stream(false)
	return response.Relay(x.w)
}

func (x *exchange) verifyTerms() verify.Terms {
	r := x.route
	terms := verify.Terms{
		Route:        suggest.Describe(r.Route.Route),
		Again:        r.Target.Again,
		Events:       r.tables != nil || hasEventRule(&r.Target) || hasEventRule(x.Rules.ClassOf(&r.Target)),
		Credentialed: x.hasCredentials(),
	}
	if r.tables != nil {
		terms.AwaitFeed = x.node.AwaitFeed
	}
	return terms
}

func hasEventRule(target *invalidate.Target) bool {
	isEvent := func(trigger *invalidate.Trigger) bool { return trigger.Events != nil }
	return target != nil && slices.ContainsFunc(target.Triggers, isEvent)
}
