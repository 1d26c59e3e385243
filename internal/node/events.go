package node

import (
	"cmp"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Apply implements invalidate.Sink. It purges a batch of events at once.
func (n *Node) Apply(source string, events []invalidate.Event) error {
	_, err := n.ApplyEvents(source, events)
	return err
}

// ApplyEvents is Apply that also returns what it purged.
func (n *Node) ApplyEvents(source string, events []invalidate.Event) (*invalidate.Purge, error) {
	plan := invalidate.Plan{}
	var types []string // of the events that matched
	var jobErr error
	for _, event := range events {
		result := "unmatched"
		for _, d := range n.Directives {
			matched, err := n.onEvent(d, event, plan)
			jobErr = cmp.Or(jobErr, err)
			if matched {
				result = "applied"
				types = append(types, event.Type)
			}
		}
		n.Telemetry.Events.WithLabelValues(source, result).Inc()
	}
	cause := causeOf(types)
	err := n.Purger.Apply(plan, cause, false)
	return plan.Whole(cause, false), cmp.Or(err, jobErr)
}

func causeOf(types []string) string {
	if types = slices.Compact(types); len(types) == 1 {
		return "event " + types[0]
	}
	return "events"
}

func (n *Node) onEvent(d *directive.Directive, event invalidate.Event, plan invalidate.Plan) (matched bool, err error) {
	request := &keys.Request{Message: event.Members}
	fired := d.Rules.MatchEvent(event.Type).Fire(plan, rules.Cause{Request: request})
	n.NotePurges(fired, "")
	matched = fired != nil
	for _, trigger := range d.DestroyRules() {
		if firing, ok := trigger.OnEvent(event.Type); ok {
			matched = true
			err = cmp.Or(err, n.Destroy(d, firing, request))
		}
	}
	return matched, err
}

// Widen implements invalidate.Sink.
func (n *Node) Widen(source string) error {
	plan := invalidate.Plan{}
	for _, d := range n.Directives {
		d.Rules.AddAllForEvents(plan)
	}
	return n.Purger.Apply(plan, "gap in "+source, false)
}
