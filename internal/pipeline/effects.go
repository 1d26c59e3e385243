package pipeline

import (
	"maps"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/override"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// effects are the rules that one write has matched.
type effects struct {
	purges   *rules.Matches
	destroys []invalidate.Firing
	enqueues map[int]invalidate.Firing // by the index of their queue

	// all lists the rules of all three kinds, the purges first. needs are the sources that they read.
	all   []invalidate.Firing
	needs keys.Kind

	// changesTables says that the write may change a table that the feed follows, and so must wait for the barrier.
	changesTables bool
	// name is the write's method and path, with the ids folded.
	name string
	// sessionAfter is the session as the write has left it.
	sessionAfter *keys.Document
}

func (e *effects) add(firing invalidate.Firing) {
	e.all = append(e.all, firing)
	e.needs |= firing.Needs()
}

func (e *effects) any() bool { return len(e.all) > 0 || e.changesTables }

func (e *effects) sources() (sources []keys.Source) {
	for _, firing := range e.all {
		sources = slices.AppendSeq(sources, maps.Values(firing.Sources()))
	}
	for _, match := range e.purges.All() { // the implied purge fires in place of a rule that does not
		if implied := match.Target.OwnPath(); implied != nil {
			sources = slices.AppendSeq(sources, maps.Values(implied.Sources()))
		}
	}
	return sources
}

// matchRules finds the rules of a write. It reads the values that they bind now, before the backend consumes the body
// or changes the session.
func (x *exchange) matchRules() *effects {
	r := x.request.HTTP
	e := x.matchJobs()
	overrides := override.InHead(r)
	// A form is read into memory only if a _method in it could change what the write does. Otherwise it streams.
	if override.MayBeInBody(r) && (len(e.destroys)+len(e.enqueues) > 0 || x.Rules.MethodMatters(r)) {
		overrides = x.readOverrides()
	}
	if overrides.Contradicts(r.Method) {
		e = new(effects)
	}
	e.purges = x.Rules.MatchWrite(r, overrides)
	e.changesTables = x.Rules.FollowsTables() && !e.purges.Harmless
	for _, match := range e.purges.All() {
		e.add(match.Firing)
	}
	for _, firing := range e.destroys {
		e.add(firing)
		e.needs |= keys.FromSession
	}
	for _, firing := range e.enqueues {
		e.add(firing)
	}
	x.load(e.needs, x.MaxBody)
	x.request.Claims = x.token.Signed()
	return e
}

// matchJobs finds the destroy_on and enqueue rules. They need an exact match, since a job cannot be undone.
func (x *exchange) matchJobs() *effects {
	e := &effects{enqueues: map[int]invalidate.Firing{}}
	for _, trigger := range x.DestroyRules() {
		if firing, ok := trigger.Exact(x.request.HTTP); ok {
			e.destroys = append(e.destroys, firing)
		}
	}
	for i, queue := range x.Queues {
		if firing, ok := queue.Trigger.Exact(x.request.HTTP); ok {
			e.enqueues[i] = firing
		}
	}
	return e
}
