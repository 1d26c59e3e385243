package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const maxNames = 10_000

// Purge is the body of POST purge, and the answer to that and to POST events.
type Purge struct {
	// Keys are without the prefix.
	Keys   []string `json:"keys,omitempty"`
	Groups []string `json:"groups,omitempty"`
	// Routes are codes.
	Routes []string `json:"routes,omitempty"`
	All    bool     `json:"all,omitempty"`
	Soft   bool     `json:"soft,omitempty"`
}

func postPurge(n *node.Node, r *http.Request) (any, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	asked, err := parsePurge(body)
	if err != nil {
		return nil, err
	}
	if err := asked.check(codesOf(n)); err != nil {
		return nil, err
	}
	return asked, final(n.Purger.Purge(asked.on(n)))
}

func parsePurge(body []byte) (p Purge, _ error) {
	const form = `write a JSON object with "keys", "groups" or "routes" as arrays of strings, ` +
		`or "all": true; and perhaps "soft": true`
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	var mistyped *json.UnmarshalTypeError
	err := decoder.Decode(&p)
	switch {
	case errors.As(err, &mistyped) && mistyped.Field != "":
		return p, refuse(http.StatusBadRequest, "%q has the wrong type, %s: %s", mistyped.Field, mistyped.Value, form)
	case !json.Valid(body) || mistyped != nil:
		return p, refuse(http.StatusBadRequest, "the body is not one JSON object: %s", form)
	case err != nil:
		return p, refuse(http.StatusBadRequest, "%w: %s", err, form)
	case len(p.Keys)+len(p.Groups)+len(p.Routes) == 0 && !p.All:
		return p, refuse(http.StatusBadRequest, "the body names nothing to purge: %s", form)
	}
	// Of two members with one name the decoder keeps the last, which would lose a purge.
	seen := map[string]bool{}
	for member := range gjson.ParseBytes(body).ForEach {
		name := strings.ToLower(member.Str)
		if seen[name] {
			return p, refuse(http.StatusBadRequest, "%q is given twice: join them", member.Str)
		}
		seen[name] = true
	}
	return p, nil
}

func (p *Purge) check(codes []string) error {
	names := slices.Concat(p.Keys, p.Groups, p.Routes)
	switch {
	case len(names) > maxNames:
		return refuse(http.StatusBadRequest, "%d names are too many: send up to %d in one call", len(names), maxNames)
	case slices.Contains(names, ""):
		return refuse(http.StatusBadRequest, "a key, group or route is empty or null: take it out")
	}
	for _, key := range p.Keys {
		if err := checkKey(key); err != nil {
			return err
		}
	}
	for _, code := range p.Routes {
		if !slices.Contains(codes, code) {
			return refuse(http.StatusBadRequest,
				"no route has the code %q: use one of %s", code, strings.Join(codes, ", "))
		}
	}
	return nil
}

// checkKey keeps calls away from bookkeeping keys.
func checkKey(key string) error {
	if strings.ContainsAny(key, "{}") {
		return refuse(http.StatusBadRequest,
			"key %q holds a brace, which no entry's does: put the param's value in its place", key)
	}
	return nil
}

func codesOf(n *node.Node) []string {
	codes := map[string]bool{}
	for _, d := range n.Directives {
		for _, target := range d.Targets {
			codes[target.Code] = true
		}
	}
	return slices.Sorted(maps.Keys(codes))
}

// on makes the purge, which in doubt names more.
func (p *Purge) on(n *node.Node) *invalidate.Purge {
	purge := &invalidate.Purge{
		Keys:  slices.Clone(p.Keys),
		Marks: slices.Concat(invalidate.GroupMarks(p.Groups...), invalidate.RouteMarks(p.Routes...)),
		All:   p.All,
		Soft:  p.Soft,
		Cause: "admin",
	}
	if p.All {
		purge.AddRoutes(codesOf(n)...) // whose marks list the entries to free
	}
	for _, key := range p.Keys {
		if bare, copiedFromRedis := strings.CutPrefix(key, n.Prefix); copiedFromRedis && bare != "" {
			purge.Keys = append(purge.Keys, bare)
		}
	}
	purge.Merge(accountParts(n.Directives, purge.Keys))
	if observes(n) {
		for _, key := range slices.Clone(purge.Keys) {
			purge.Keys = append(purge.Keys, invalidate.ObservePrefix+key)
		}
	}
	purge.Tidy()
	return purge
}

func observes(n *node.Node) bool {
	return slices.ContainsFunc(n.Directives, func(d *directive.Directive) bool {
		return slices.ContainsFunc(d.Targets, func(t *invalidate.Target) bool { return t.Observed })
	})
}

// final lets only a purge that holds on every node pass for a success.
func final(err error) error {
	if err != nil {
		return refuse(http.StatusServiceUnavailable, "%w", err)
	}
	return nil
}

func postEvent(n *node.Node, r *http.Request) (any, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	event, err := parseEvent(body, n.Sources)
	if err != nil {
		n.Telemetry.Events.WithLabelValues("admin", "malformed").Inc()
		return nil, refuse(http.StatusBadRequest, "%w", err)
	}
	purge, err := n.ApplyEvents("admin", []events.Event{event})
	notice := purge.Notice()
	return Purge{Keys: notice.Keys, Groups: notice.Groups, Routes: notice.Routes}, final(err)
}

// parseEvent reads an event as the first source that can, so that one may be replayed as it was sent.
func parseEvent(body []byte, sources []events.Source) (events.Event, error) {
	for _, source := range sources {
		if event, err := source.Parse(body); err == nil {
			return event, nil
		}
	}
	return events.Source{}.Parse(body)
}
