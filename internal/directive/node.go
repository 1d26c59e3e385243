package directive

import (
	"cmp"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/purger"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/redistore"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// DefaultPrefix precedes each key, unless the config names another.
const DefaultPrefix = "cache:"

// Node is the cache as one config of one Caddy runs it.
type Node struct {
	*purger.Purger
	// Redis is Store, if that is Redis.
	Redis   *redistore.Store
	Auditor *verify.Auditor
	Now     func() time.Time

	Prefix     string
	Sources    []invalidate.Source
	Directives []*Directive
}

// Add puts a directive to work on the node.
func (n *Node) Add(d *Directive) {
	d.node, n.Directives = n, append(n.Directives, d)
	for _, r := range d.Routes {
		r.meter = n.connect(&r.Reader)
	}
	for _, g := range d.Gates {
		g.meter = n.connect(&g.Reader)
	}
	if d.Sessions != nil {
		d.Sessions.Use(n.Redis.Conn())
	}
}

// meter is made ahead, so that counting a hit looks nothing up.
type meter struct {
	Requests     [cachestatus.Results]prometheus.Counter
	placeholders [cachestatus.Results]caddy.ReplacerFunc
}

func (n *Node) connect(reader *fetch.Reader) (m meter) {
	code := reader.Code
	reader.Store, reader.Now, reader.Report = n.Store, n.Now, n.Report
	reader.FillSeconds, reader.Changes = n.Report.FillSeconds.WithLabelValues(code), n.Report.Changes(code)
	for result := range cachestatus.Results {
		m.Requests[result] = n.Report.Requests.WithLabelValues(code, result.String())
		values := map[string]any{"http.redis_cache.route": code, "http.redis_cache.result": result.String()}
		m.placeholders[result] = func(name string) (any, bool) {
			value, ok := values[name]
			return value, ok
		}
	}
	return m
}

// Apply implements invalidate.Sink. It purges a batch of events at once.
func (n *Node) Apply(source string, events []invalidate.Event) error {
	_, err := n.ApplyEvents(source, events)
	return err
}

// ApplyEvents is Apply that also returns what it purged.
func (n *Node) ApplyEvents(source string, events []invalidate.Event) (_ *invalidate.Purge, err error) {
	plan, cause := invalidate.Plan{}, ""
	for _, event := range events {
		result := "unmatched"
		for _, d := range n.Directives {
			matched, jobErr := d.onEvent(event, plan)
			if err = cmp.Or(err, jobErr); matched && cause != "" && cause != "event "+event.Type {
				result, cause = "applied", "events"
			} else if matched {
				result, cause = "applied", "event "+event.Type
			}
		}
		n.Report.Events.WithLabelValues(source, result).Inc()
	}
	return plan.Whole(cause, false), cmp.Or(n.Purger.Apply(plan, cause, false), err)
}

func (d *Directive) onEvent(event invalidate.Event, plan invalidate.Plan) (matched bool, err error) {
	request := &keys.Request{Message: event.Members}
	var matches []invalidate.Match
	for _, target := range d.Targets {
		matches = target.OnEvent(event.Type, matches)
	}
	for _, match := range matches {
		plan.Add(match, request, false)
	}
	for _, trigger := range d.destroyRules() {
		if firing, ok := trigger.OnEvent(event.Type); ok {
			matched, err = true, cmp.Or(err, d.destroy(firing, request))
		}
	}
	return matched || matches != nil, err
}

// Widen implements invalidate.Sink.
func (n *Node) Widen(source string) error {
	plan := invalidate.Plan{}
	for _, d := range n.Directives {
		for _, target := range d.Targets {
			if slices.ContainsFunc(target.Triggers, func(t *invalidate.Trigger) bool { return t.Events != nil }) {
				purge := plan.Repeated(target.Again)
				purge.Routes = append(purge.Routes, target.Code)
			}
		}
	}
	return n.Purger.Apply(plan, "gap in "+source, false)
}
