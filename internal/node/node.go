// Package node is the cache as one config of one Caddy runs it, and what outlives that
// config: the stores, with their connections and owed purges, and the metrics.
package node

import (
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Node is what the directives of one config share.
type Node struct {
	*instance
	Telemetry *telemetry.Telemetry
	Now       func() time.Time

	Prefix     string
	Sources    []events.Source
	Directives []*directive.Directive
	// Feed is nil without a database.
	Feed *postgres.Feed

	routes routes
	// replaced says that a newer config has replaced this one's upstreams.
	replaced atomic.Bool
}

// Add puts a directive to work on the node.
func (n *Node) Add(d *directive.Directive) {
	n.Directives = append(n.Directives, d)
	if d.Sessions != nil {
		d.Sessions.Start(n.Redis.Conn(), n.Background)
	}
}

// NewReader makes the read-through of a route or gate.
func (n *Node) NewReader(settings fetch.Settings) *fetch.Reader {
	return fetch.NewReader(settings, fetch.Environment{
		Store:      readStore{n.Store, &n.replaced},
		Now:        n.Now,
		Telemetry:  n.Telemetry,
		Background: n.Background,
		Schema:     n.Feed.Schema,
	})
}

// RedisDown reports whether a configured Redis is out of use.
func (n *Node) RedisDown() bool { return n.Redis != nil && n.Redis.Conn().Epoch() == 0 }

// NotePurges tells status which rules have fired. A fall-back goes by the name of its write.
func (n *Node) NotePurges(fired []rules.Fired, write string) {
	for _, f := range fired {
		trigger := f.Rule
		if f.FallBack {
			trigger = write
		}
		n.Telemetry.Advice.Purged(trigger, f.FallBack, []string{f.Code}, f.Spared)
	}
}

func (n *Node) largestBody() (largest int64) {
	for _, d := range n.Directives {
		largest = max(largest, d.MaxBody)
	}
	return largest
}

// classes lists the classes of each route and gate, by its code.
func (n *Node) classes() map[string][]string {
	classes := map[string][]string{}
	for _, d := range n.Directives {
		for _, target := range d.Targets {
			if class := d.Rules.ClassOf(target); class != nil {
				classes[target.Code] = append(classes[target.Code], class.Code)
			}
		}
	}
	return classes
}

// Destroy deletes the sessions that a matched destroy_on rule names. If that fails, it is owed.
func (n *Node) Destroy(d *directive.Directive, rule invalidate.Firing, request *keys.Request) error {
	job, complete := d.Sessions.Destruction(rule, request)
	if !complete {
		n.Telemetry.Quiet().Warn("destroy_on lacks a value, so no session was destroyed",
			zap.Stringer("rule", rule.Rule))
		return nil
	}
	return n.Redis.Outbox().Do(job)
}
