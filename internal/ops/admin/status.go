package admin

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/explain"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/telemetry"
)

// minChanges is how many changes must have been seen before they are advice.
const minChanges = 5

// Status is the answer to GET status. Its counts are this node's, since it started.
type Status struct {
	store.Status
	Prefix string        `json:"prefix"`
	Events []string      `json:"events"`
	Routes []RouteStatus `json:"routes"`
}

// RouteStatus is how one route or gate is doing.
type RouteStatus struct {
	Code string `json:"code"`
	// TTL is the one in force now.
	TTL string `json:"ttl"`
	// Requests are by result.
	Requests map[string]uint64 `json:"requests"`
	// SecondsBetweenChanges is the median of the Changes that were seen.
	SecondsBetweenChanges float64 `json:"seconds_between_changes,omitempty"`
	Changes               int     `json:"changes"`
	Advice                string  `json:"advice,omitempty"`
}

func getStatus(n *node.Node, _ *http.Request) (any, error) {
	s := Status{Status: n.Store.Status(), Prefix: n.Prefix, Events: []string{}, Routes: []RouteStatus{}}
	for _, source := range n.Sources {
		s.Events = append(s.Events, source.String())
	}
	now := n.Store.Clock(n.Now())
	for _, d := range n.Directives {
		for _, r := range d.Routes {
			s.add(n.Telemetry, &r.Fetch, explain.TTLAt(r.Route, now), len(r.Target.Triggers) > 0)
		}
		for _, g := range d.Gates {
			ttl := "origin"
			if g.Config.TTL > 0 {
				ttl = explain.Duration(time.Duration(g.Config.TTL))
			}
			s.add(n.Telemetry, &g.Fetch, ttl, len(g.Target.Triggers) > 0)
		}
	}
	return s, nil
}

// add lists a code once: directives that share it share its counts.
func (s *Status) add(t *telemetry.Telemetry, reader *fetch.Settings, ttl string, hasRules bool) {
	if slices.ContainsFunc(s.Routes, func(r RouteStatus) bool { return r.Code == reader.Code }) {
		return
	}
	between, changes := t.Changes(reader.Code).Median()
	r := RouteStatus{Code: reader.Code, TTL: ttl, Requests: map[string]uint64{}, SecondsBetweenChanges: between.Seconds(), Changes: changes}
	for result := range cachestatus.Results {
		counter := t.Requests.WithLabelValues(reader.Code, result.String())
		var metric dto.Metric
		_ = counter.Write(&metric) // a counter cannot fail
		r.Requests[result.String()] = uint64(metric.GetCounter().GetValue())
	}
	if changes >= minChanges {
		r.Advice = advise(reader.Rules.TTL, between, hasRules)
	}
	s.Routes = append(s.Routes, r)
}

// advise compares a TTL with the time between changes. A change is seen only by
// a fetch, so one at each expiry means that the data changes at least that often.
func advise(ttl, between time.Duration, hasRules bool) string {
	switch {
	case ttl == 0:
		return ""
	case between > 10*ttl:
		return fmt.Sprintf("most refetches bring nothing new: try ttl %s", explain.Duration(Rounded(between/4)))
	case between >= ttl && between < ttl+ttl/2 && !hasRules:
		return "it has changed by nearly each expiry: add a purge_on, or shorten the ttl"
	}
	return ""
}

// Rounded drops the digits of a measured time that say nothing.
func Rounded(d time.Duration) time.Duration {
	for _, unit := range []time.Duration{time.Hour, time.Minute, time.Second} {
		if d >= 5*unit {
			return d.Round(unit)
		}
	}
	return d.Round(time.Millisecond)
}

func getRoutes(n *node.Node, _ *http.Request) (any, error) {
	routes := []explain.Route{}
	for _, d := range n.Directives {
		routes = append(routes, explain.Routes(d)...)
	}
	return routes, nil
}
