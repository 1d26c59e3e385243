package explain

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline"
	"github.com/caddyrediscache/caddy-redis-cache/internal/pipeline"
)

// Verdict is what one directive would do with a request.
type Verdict struct {
	Site string `json:"site,omitempty"`
	// Action is "cache", "bypass", "write", "purge", "refuse" or "pass".
	Action string `json:"action"`
	// Path is as the directive's patterns see it.
	Path  string                  `json:"path,omitempty"`
	Gates []pipeline.GateForecast `json:"gates,omitempty"`
	Route string                  `json:"route,omitempty"`
	// Keys are without the prefix; a personal route has two.
	Keys []string `json:"keys,omitempty"`
	// ResponseParams are the NAME=VALUE that only the fetch reveals.
	ResponseParams []string `json:"response_params,omitempty"`
	// Fence says that the read goes to the backend while a write that could purge it is under way.
	Fence bool `json:"fence,omitempty"`
	// TTL is the one in force now.
	TTL string `json:"ttl,omitempty"`
	// PrivateTTL is set if it caps that TTL for the request's credentials.
	PrivateTTL string `json:"private_ttl,omitempty"`
	// Private says that the entry is private to the request's credentials, and ends with them.
	Private bool `json:"private,omitempty"`
	// UnknownHeaders count in the variant because the cache does not know them.
	UnknownHeaders []string `json:"unknown_headers,omitempty"`
	// IgnoredHeaders are the names of the route's ignore header lines.
	IgnoredHeaders []string `json:"ignored_headers,omitempty"`
	// MaxAge says that a shorter max-age or s-maxage of the backend's takes the TTL's place.
	MaxAge bool `json:"max_age,omitempty"`
	// ReadSet says that a change to a listed table purges the entry only if it read what changed.
	ReadSet bool `json:"read_set,omitempty"`
	// Verify is as in Route.
	Verify string `json:"verify,omitempty"`
	// Reason is the detail of a bypass, as Cache-Status has it.
	Reason string `json:"reason,omitempty"`
	Note   string `json:"note,omitempty"`
	// Rules are those that a write fires.
	Rules []Firing `json:"rules,omitempty"`
	// SocketWrites says that the request opens a WebSocket whose messages fire the fall-back.
	SocketWrites bool `json:"socket_writes,omitempty"`
	// Harmless writes take no rule from outside the routes. A harmless GET does not write at all.
	Harmless bool    `json:"harmless,omitempty"`
	Purges   *Purges `json:"purges,omitempty"`
	// Fences are the reads that go to the backend while the write is under way.
	Fences *Purges  `json:"fences,omitempty"`
	Jobs   []string `json:"jobs,omitempty"`
}

// Why says what each directive that a request reaches would do with it at a moment.
func Why(config *offline.Config, r *http.Request, given offline.Given, now time.Time) ([]Verdict, error) {
	visits, err := config.DryRun(r, given)
	if len(visits) == 0 {
		note := "the request reaches no redis_cache directive: " +
			"check its host and port, and the handle blocks and rules before the directive"
		return []Verdict{{Action: "pass", Note: note}}, err
	}
	var verdicts []Verdict
	for _, visit := range visits {
		v := verdictOf(visit.Site.Directive, &visit.Forecast, now)
		v.Site = visit.Site.Name()
		v.Path = visit.Path
		v.Gates = visit.Gates
		v.Harmless = visit.Harmless
		v.SocketWrites = visit.SocketWrites
		verdicts = append(verdicts, v)
	}
	return verdicts, err
}

func verdictOf(d *directive.Directive, r *pipeline.Forecast, now time.Time) Verdict {
	switch {
	case r.Refusal != nil:
		return Verdict{Action: "refuse", Note: refusal(r.Refusal)}
	case r.Intent == pipeline.Purge:
		return purgeVerdict(d, r)
	case r.Purge != nil:
		return writeVerdict(d, r)
	case r.Route == nil:
		return Verdict{Action: "pass", Note: "no route matches, so the request goes to the backend"}
	case r.Bypass != "":
		return Verdict{Action: "bypass", Route: r.Route.Config.Code, Reason: string(r.Bypass), Note: bypassNote(r)}
	}
	v := Verdict{Action: "cache", Route: r.Route.Config.Code, Keys: r.Keys, TTL: TTLAt(r.Route.Route, now)}
	v.ResponseParams = responseParams(&r.Route.Target)
	v.Fence = r.Route.Config.Fence
	if r.Capped {
		v.PrivateTTL = privateTTL(r.Route.Route)
	}
	v.Private = r.Private
	v.UnknownHeaders = r.Unknown
	v.IgnoredHeaders = r.Route.Config.Ignore.Header
	v.MaxAge = r.Route.Fetch.Rules.HeedsMaxAge
	v.ReadSet = r.Route.Fetch.Readers != nil
	v.Verify = verifyArguments(r.Route.Config.Verify)
	switch {
	case r.Route.Config.Observe:
		v.Note = "the route is only observed, so the backend answers"
	case r.Credentialed:
		v.Note = "the request has credentials, so it stores and uses only what the backend marks public or s-maxage"
	case r.Head:
		v.Note = "a HEAD uses the entry of a GET; if there is none, it goes to the backend and stores nothing"
	}
	return v
}

// TTLAt spells the TTL that is in force at a moment.
func TTLAt(r *route.Route, now time.Time) string {
	peak, inPeak := r.Fetch.Rules.Schedule.At(now)
	switch {
	case r.Config.TTL == route.Origin && inPeak:
		return "origin, at most " + Duration(peak) + " (peak)"
	case r.Config.TTL == route.Origin:
		return "origin"
	case inPeak:
		return Duration(peak) + " (peak)"
	}
	return Duration(time.Duration(r.Config.TTL))
}

// Lines spells the verdict as labels and values.
func (v *Verdict) Lines() (lines [][]string) {
	add := func(label, format string, values ...string) {
		for _, value := range values {
			if value != "" {
				lines = append(lines, []string{label, fmt.Sprintf(format, value)})
			}
		}
	}
	add("site", "%s", v.Site)
	add("path", "%s", v.Path)
	for _, g := range v.Gates {
		add("gate", "%s", describeCheck(g))
	}
	add("action", "%s", v.Action)
	add("route", "%s", v.Route)
	add("key", "%s", v.Keys...)
	add("ttl", "%s", v.TTL)
	add("private_ttl", "%s caps it, since the request's credentials may run out unseen", v.PrivateTTL)
	if v.Private {
		add("credentials", "%s", "their entries end when one of their reads gets a 401, 302, 303 or a changed cookie")
	}
	add("header", "%s is unknown, so it counts in the variant: see ignore header", v.UnknownHeaders...)
	add("ignore header", "%s", strings.Join(v.IgnoredHeaders, " "))
	if v.MaxAge {
		add("max-age", "%s", "a shorter one from the backend counts, unless the route has force max-age")
	}
	if v.ReadSet {
		add("read set", "%s", "a change to a table of purge_on reads purges it only if it read what changed")
	}
	add("verify", "%s", v.Verify)
	add("param", "%s, from the response", v.ResponseParams...)
	if v.Fence {
		add("fence", "%s", "the backend answers while a write that could purge it is under way")
	}
	add("reason", "%s", v.Reason)
	switch {
	case v.Harmless && v.Action == "write":
		add("harmless", "%s", "it fires no rule from outside the routes")
	case v.Harmless:
		add("harmless", "%s", "it waits for no barrier, and neither its redirect nor its socket purges anything")
	case v.SocketWrites:
		add("socket", "%s", "a message of 20 bytes or more fires the fall-back: if none writes, add harmless GET")
	}
	for _, firing := range v.Rules {
		add("rule", "%s", firing.String())
	}
	add("purges", "%s", v.Purges.texts()...)
	add("fences", "%s", v.Fences.texts()...)
	add("job", "%s", v.Jobs...)
	add("note", "%s", v.Note)
	add("also", "%s", v.generalRules()...)
	return lines
}

// generalRules are the defaults that bear on each request of the verdict's kind, whatever the config says.
func (v *Verdict) generalRules() (rules []string) {
	if v.Action == "cache" {
		rules = append(rules, "a response with a new token in a header is not stored, unless strip names that header")
	}
	if v.Action == "cache" && !strings.HasPrefix(v.TTL, "origin") {
		rules = append(rules, "a 2xx with Retry-After is not stored, and a presigned link shortens the ttl")
	}
	if v.Purges != nil && len(v.Purges.Keys)+len(v.Purges.Parts) > 0 {
		rules = append(rules, "values that differ only in letter case or leading zeros are purged too")
	}
	if v.Action == "write" {
		rules = append(rules, "a 302 or 303 purges as a 2xx does, and a 409 or 412 purges only this path")
	}
	return rules
}

func describeCheck(g pipeline.GateForecast) string {
	switch {
	case g.Bypass:
		return g.Name + " gives no yes: the request goes to the backend uncached"
	case g.Check == "":
		return g.Name + " is skipped: a param has no value"
	}
	return g.Name + " asks " + g.Check + ", and keeps a yes at " + g.Key
}

func refusal(err error) string {
	var refused caddyhttp.HandlerError
	if errors.As(err, &refused) {
		return fmt.Sprintf("%v, so the client gets a %d", refused.Err, refused.StatusCode)
	}
	return err.Error()
}
