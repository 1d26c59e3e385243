package pipeline

import (
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// raiseFence keeps reads of what the write could purge away from the cache, if a route asks for that.
// It returns once the fence stands, unless that must wait for the end of a large or duplex body.
func (x *exchange) raiseFence(open *store.OpenWrite, effects *effects) {
	if !effects.purges.Fenced() {
		return
	}
	// A slow upload must hold no fence, so the body is read first. That of a duplex call may wait for an answer.
	if !backend.MayBeDuplex(x.r) {
		x.load(keys.FromBody, x.MaxBody)
	}
	open.Expect(expectedPurge(effects.purges, x.requestForRules(committed)))
	raise := func() { open.Fence(x.purgeExpired) }
	if x.bodyWhole || x.r.ContentLength == 0 {
		raise()
	} else {
		backend.BeforeLastByte(x.r, raise)
	}
}

// expectForVerify lets a comparison with the backend ask what a write without a fence could purge.
// The request must be frozen, since another goroutine may read the copy.
func (x *exchange) expectForVerify(open *store.OpenWrite, effects *effects) {
	if !x.Verifies || effects.purges.Fenced() {
		return
	}
	request := *x.requestForRules(committed)
	report := x.node.Telemetry
	open.ExpectLazily(func() *invalidate.Purge {
		defer report.Recover()
		return expectedPurge(effects.purges, &request)
	})
}

// expectedPurge is all that a write could purge: a value that only its response will give counts as any.
func expectedPurge(matches *rules.Matches, request *keys.Request) *invalidate.Purge {
	plan := invalidate.Plan{}
	matches.Fire(plan, rules.Cause{Request: request, Ahead: true})
	return plan.Whole("fence", false)
}

// purgeExpired purges what an expired fence covered. Its write purges again at its end.
func (p *Pipeline) purgeExpired(expected *invalidate.Purge) {
	defer p.node.Telemetry.Recover()
	_ = p.node.Purger.Purge(expected) // one that fails is owed
}

// isFenced reports whether a write that could purge the read's entry is under way.
func (x *exchange) isFenced() bool {
	if !x.route.Config.Fence || !x.node.Store.Fencing() {
		return false
	}
	x.route.Mark(x.query.Slots, x.values)
	for _, slot := range x.query.Slots {
		if x.node.Store.Fenced(slot.Key, slot.Marks) {
			return true
		}
	}
	x.query.Fence = groupFences(x.node.Store.Standing())
	return false
}

// groupFences are the fences under which a read began. It knows an entry's groups only once it has the entry, and by
// then a write may have purged that entry and lifted its fence.
type groupFences []*invalidate.Purge

func (f groupFences) Covers(groups []string) bool {
	return slices.ContainsFunc(f, func(fence *invalidate.Purge) bool { return fence.Covers("", groups) })
}
