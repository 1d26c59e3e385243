package node

import (
	"encoding/json"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// feeds keeps each Feed across reloads. A new Feed would start with a gap, and so with a purge.
var feeds = caddy.NewUsagePool()

type pooledFeed struct{ *postgres.Feed }

// Destruct implements caddy.Destructor.
func (f pooledFeed) Destruct() error {
	f.Close()
	return nil
}

func (h *Handle) acquireFeed(metrics *prometheus.Registry) error {
	settings := h.settings.Postgres
	if settings == nil {
		return nil
	}
	var conn *redisconn.Conn
	if h.Node.Redis != nil {
		conn = h.Node.Redis.Conn()
	}
	key := h.key + " " + settings.Fingerprint()
	value, _, err := feeds.LoadOrNew(key, func() (caddy.Destructor, error) {
		feed, err := postgres.New(*settings, conn, processTelemetry)
		return pooledFeed{feed}, err
	})
	if err != nil {
		return err
	}
	h.feedKey = key
	h.Node.Feed = value.(pooledFeed).Feed
	if metrics == nil {
		return nil
	}
	return metrics.Register(h.Node.Feed)
}

func (h *Handle) releaseFeed() error {
	if h.feedKey == "" {
		return nil
	}
	_, err := feeds.Delete(h.feedKey)
	return err
}

// AwaitFeed returns once all that the database has committed by now is purged on each node.
func (n *Node) AwaitFeed() {
	if n.Feed.Await(n.Background.Context()) != nil {
		_ = n.purgeAllTables("the feed is late") // a purge that fails is kept until Redis is back
	}
}

func (n *Node) purgeAllTables(cause string) error {
	plan := invalidate.Plan{}
	for _, d := range n.Directives {
		d.Rules.AddAllForTables(plan)
	}
	return n.Purger.Apply(plan, cause, false)
}

// tableSink implements postgres.Sink.
type tableSink struct{ node *Node }

func (s tableSink) Needs() catalog.Needs { return NeedsOf(s.node.Directives) }

func (s tableSink) PurgeAll() error { return s.node.purgeAllTables("gap in the feed") }

func (s tableSink) NewBatch() postgres.Batch { return newBatch(s.node) }

func (s tableSink) Fingerprint() string {
	var parts []any
	for _, d := range s.node.Directives {
		if !d.Rules.FollowsTables() {
			continue
		}
		harmless := d.Rules.HarmlessTables
		parts = append(parts, harmless.Whole, harmless.Updates, d.Rules.GuardName())
		if harmless.Inserts != nil || harmless.Columns != nil { // without them, it equals that of commit 4dcc7f8
			parts = append(parts, harmless.Inserts, harmless.Columns)
		}
		for _, target := range d.Targets {
			if triggers := d.Rules.TableRules(target); len(triggers) > 0 {
				parts = append(parts, route.Meaning(target), target.Again, triggers)
			}
		}
	}
	fingerprint, _ := json.Marshal(parts) // it is plain data
	return string(fingerprint)
}

// NeedsOf lists what the directives' table rules ask of the database.
func NeedsOf(directives []*directive.Directive) catalog.Needs {
	needs := catalog.Needs{Tables: map[string][]string{}, HarmlessColumns: map[string][]string{}}
	for _, d := range directives {
		harmless := d.Rules.HarmlessTables
		needs.Harmless = slices.Concat(needs.Harmless, harmless.Whole, harmless.Updates, harmless.Inserts)
		for _, column := range harmless.Columns {
			needs.Harmless = append(needs.Harmless, column.Table)
			needs.HarmlessColumns[column.Table] = append(needs.HarmlessColumns[column.Table], column.Name)
		}
		needs.Listings = append(needs.Listings, d.Rules.Listings...)
		hasFallBack := false
		for _, target := range d.Targets {
			for _, trigger := range d.Rules.TableRules(target) {
				if slices.Contains(trigger.Tables, catalog.AnyTable) {
					hasFallBack = true
				} else {
					addNeeds(&needs, trigger)
				}
			}
		}
		if hasFallBack {
			needs.AddFallBack(harmless.Whole, harmless.Updates)
		}
	}
	return needs
}

func addNeeds(needs *catalog.Needs, trigger *invalidate.Trigger) {
	for _, table := range trigger.Tables {
		columns := needs.Tables[table]
		for _, source := range trigger.Sources() {
			if source.Kind() == keys.FromRow {
				columns = append(columns, source.Name())
			}
		}
		slices.Sort(columns)
		needs.Tables[table] = slices.Compact(columns)
	}
}
