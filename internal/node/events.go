package node

import (
	"cmp"
	"slices"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// eventSink implements events.Sink for one source.
type eventSink struct {
	node   *Node
	source events.Source
}

// Apply skips a malformed message. Its text stays out of the log, since it may hold anything.
func (s eventSink) Apply(messages []string) error {
	var batch []events.Event
	for _, message := range messages {
		event, err := s.source.Parse([]byte(message))
		if err != nil {
			s.node.Telemetry.Events.WithLabelValues(s.source.String(), "malformed").Inc()
			s.node.Telemetry.Quiet().Warn("skipped a malformed event",
				zap.Stringer("source", s.source), zap.Int("bytes", len(message)), zap.Error(err))
			continue
		}
		batch = append(batch, event)
	}
	_, err := s.node.ApplyEvents(s.source.String(), batch)
	return err
}

// Widen purges each route that an event could purge.
func (s eventSink) Widen() error {
	plan := invalidate.Plan{}
	for _, d := range s.node.Directives {
		d.Rules.AddAllForEvents(plan)
	}
	return s.node.Purger.Apply(plan, "gap in "+s.source.String(), false)
}

// ApplyEvents purges for a batch of events at once, and returns what it purged.
func (n *Node) ApplyEvents(source string, batch []events.Event) (*invalidate.Purge, error) {
	plan := invalidate.Plan{}
	var types []string // of the events that matched
	var jobErr error
	for _, event := range batch {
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
	if len(batch) > 0 {
		n.AddNewerRoutes(plan)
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

func (n *Node) onEvent(d *directive.Directive, event events.Event, plan invalidate.Plan) (matched bool, err error) {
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
