package pipeline

import (
	"maps"
	"slices"
)

// destroySessions runs the destroy_on rules of a write that has succeeded. The outbox retries what fails.
func (x *exchange) destroySessions(effects *effects, outcome writeOutcome) {
	if outcome != committed {
		return
	}
	for _, rule := range effects.destroys {
		switch {
		case x.request.Session.IsObject():
			_ = x.node.Destroy(x.Directive, rule, &x.request)
		case x.sessionID != "" && x.request.Session != nil: // the cookie is valid, but Redis gave no answer
			owed := x.node.Redis.Outbox()
			_ = owed.Do(x.Sessions.DestructionFor(x.sessionID, rule, &x.request, owed.Drop))
		}
	}
}

// enqueue pushes the jobs of a write that has succeeded. The outbox retries what fails.
func (x *exchange) enqueue(effects *effects, outcome writeOutcome) {
	if outcome != committed {
		return
	}
	for _, queue := range slices.Sorted(maps.Keys(effects.enqueues)) {
		redis := x.node.Redis
		job, lacking := x.Queues[queue].Job(redis.Conn(), effects.enqueues[queue], &x.request)
		if lacking != "" {
			redis.Outbox().Drop(job, "it has no value for "+lacking)
			continue
		}
		_ = redis.Outbox().Do(job)
	}
}
