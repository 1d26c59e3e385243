package pipeline

import (
	"maps"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// effects are the rules that one write has matched.
type effects struct {
	Purges   []invalidate.Match
	Destroys []invalidate.Firing
	// Enqueues are by the index of their queue.
	Enqueues map[int]invalidate.Firing

	needs keys.Kind
}

func (e *effects) any() bool { return len(e.Purges)+len(e.Destroys)+len(e.Enqueues) > 0 }

func (e *effects) sources() (sources []keys.Source) {
	firings := slices.AppendSeq(slices.Clone(e.Destroys), maps.Values(e.Enqueues))
	for _, match := range e.Purges {
		firings = append(firings, match.Firing)
	}
	for _, firing := range firings {
		sources = slices.AppendSeq(sources, maps.Values(firing.Sources()))
	}
	return sources
}

// matchRules finds the rules of a write, and reads what they need of it before it goes on.
func (x *exchange) matchRules() *effects {
	e := &effects{Enqueues: map[int]invalidate.Firing{}}
	for _, target := range x.Targets {
		e.Purges = target.OnWrite(x.request.HTTP, e.Purges)
	}
	for _, match := range e.Purges {
		e.needs |= match.Needs()
	}
	for _, trigger := range x.DestroyRules() {
		if firing, ok := trigger.Exact(x.request.HTTP); ok {
			e.Destroys = append(e.Destroys, firing)
			e.needs |= firing.Needs() | keys.FromSession
		}
	}
	for i, queue := range x.Queues {
		if firing, ok := queue.Trigger.Exact(x.request.HTTP); ok {
			e.Enqueues[i] = firing
			e.needs |= firing.Needs()
		}
	}
	x.load(e.needs, x.MaxBody)
	return e
}
