package admin

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/explain"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice/suggest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// minChanges is how many changes must have been seen before they are advice.
const minChanges = 5

// Status is the answer to GET status. Its counts are this node's, since it started.
type Status struct {
	store.Status
	Prefix string        `json:"prefix"`
	Events []string      `json:"events"`
	Routes []RouteStatus `json:"routes"`
	// Suggestions are those that belong to no route.
	Suggestions []suggest.Suggestion `json:"suggestions,omitempty"`
	// Tokens says why the jwt blocks have not taken tokens, since the config was loaded.
	Tokens []jwt.Refusal `json:"tokens,omitempty"`
	// ReadSets is nil without purge_on reads.
	ReadSets *advice.ReadSetsReport `json:"read_sets,omitempty"`
	// Feed is nil without a database.
	Feed *postgres.Status `json:"feed,omitempty"`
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
	// Advice is about the TTL.
	Advice string `json:"advice,omitempty"`

	Purges      advice.Purges        `json:"purges"`
	Differences advice.Differences   `json:"differences"`
	Volatile    []advice.Volatile    `json:"volatile,omitempty"`
	Suggestions []suggest.Suggestion `json:"suggestions,omitempty"`
}

func getStatus(n *node.Node, _ *http.Request) (any, error) {
	s := Status{Status: n.Store.Status(), Prefix: n.Prefix, Events: []string{}, Routes: []RouteStatus{}}
	for _, source := range n.Sources {
		s.Events = append(s.Events, source.String())
	}
	if n.Feed != nil {
		s.Feed = new(n.Feed.Status())
	}
	s.Suggestions = suggest.ForQueries(n.Telemetry.Advice.QueriesCountedAsWrites())
	for _, d := range n.Directives {
		if d.Rules.Listings != nil {
			s.ReadSets = new(n.Telemetry.Advice.ReadSets.Report())
		}
		if d.Tokens != nil {
			s.Tokens = append(s.Tokens, d.Tokens.Refusals()...)
		}
		for _, status := range statusesOf(n, d) {
			s.addRoute(&status)
		}
	}
	return s, nil
}

// addRoute lists each code once. Directives that share a code share its counts, but each has its own volatile shapes.
func (s *Status) addRoute(status *RouteStatus) {
	i := slices.IndexFunc(s.Routes, func(other RouteStatus) bool { return other.Code == status.Code })
	if i < 0 {
		s.Routes = append(s.Routes, *status)
		return
	}
	listed := &s.Routes[i]
	listed.Volatile = append(listed.Volatile, status.Volatile...)
	for _, suggestion := range status.Suggestions {
		if !slices.Contains(listed.Suggestions, suggestion) {
			listed.Suggestions = append(listed.Suggestions, suggestion)
		}
	}
}

func statusesOf(n *node.Node, d *directive.Directive) (statuses []RouteStatus) {
	now := n.Store.Clock(n.Now())
	for _, r := range d.Routes {
		status := measure(n.Telemetry, &r.Fetch, &r.Target)
		status.TTL = explain.TTLAt(r.Route, now)
		status.Volatile = n.Verifier.Volatile(r.ShapesName())
		status.Suggestions = append(status.Suggestions, suggestionsFor(r, &status, n.Telemetry.Advice)...)
		statuses = append(statuses, status)
	}
	for _, g := range d.Gates {
		status := measure(n.Telemetry, &g.Fetch, &g.Target)
		status.TTL = "origin"
		if g.Config.TTL > 0 {
			status.TTL = explain.Duration(time.Duration(g.Config.TTL))
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// suggestionsFor has the advice that is for a route, and not for a gate.
func suggestionsFor(r *directive.Route, status *RouteStatus, records *advice.Recorder) []suggest.Suggestion {
	described := suggest.Describe(r.Route)
	var reads uint64
	for _, count := range status.Requests {
		reads += count
	}
	return slices.Concat(
		suggest.ForDifferences(described, status.Differences),
		suggest.ForVolatile(described, status.Volatile),
		suggest.ForHeaders(records.NeedlessHeaders(status.Code, r.Coverage.CountsUnknown)),
		suggest.ForCredentials(records.BypassesForCredentials(status.Code), reads),
	)
}

// measure gathers what routes and gates have in common.
func measure(t *telemetry.Telemetry, settings *fetch.Settings, target *invalidate.Target) RouteStatus {
	code := settings.Code
	between, changes := t.Changes(code).Median()
	status := RouteStatus{
		Code:                  code,
		Requests:              requestsOf(t, code),
		SecondsBetweenChanges: between.Seconds(),
		Changes:               changes,
		Purges:                t.Advice.Purges(code),
		Differences:           t.Advice.Differences(code),
	}
	status.Suggestions = suggest.ForPurges(target, status.Purges)
	if changes >= minChanges {
		hasRules := len(target.Triggers) > 0 || len(status.Purges.Triggers) > 0
		status.Advice = advise(settings.Rules.TTL, between, hasRules)
	}
	return status
}

func requestsOf(t *telemetry.Telemetry, code string) map[string]uint64 {
	requests := map[string]uint64{}
	for result := range cachestatus.Results {
		var metric dto.Metric
		_ = t.Requests.WithLabelValues(code, result.String()).Write(&metric) // a counter cannot fail
		requests[result.String()] = uint64(metric.GetCounter().GetValue())
	}
	return requests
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
