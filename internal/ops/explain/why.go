package explain

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline"
	"github.com/caddyrediscache/caddy-redis-cache/internal/pipeline"
	"github.com/caddyrediscache/caddy-redis-cache/internal/route"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// Verdict is what one directive would do with a request.
type Verdict struct {
	Site string `json:"site,omitempty"`
	// Action is "cache", "bypass", "write", "refuse" or "pass".
	Action string `json:"action"`
	// Path is as the directive's patterns see it.
	Path  string                  `json:"path,omitempty"`
	Gates []pipeline.GateForecast `json:"gates,omitempty"`
	Route string                  `json:"route,omitempty"`
	// Keys are without the prefix; a personal route has two.
	Keys []string `json:"keys,omitempty"`
	// TTL is the one in force now.
	TTL string `json:"ttl,omitempty"`
	// Reason is the detail of a bypass, as Cache-Status has it.
	Reason string   `json:"reason,omitempty"`
	Note   string   `json:"note,omitempty"`
	Purges *Purges  `json:"purges,omitempty"`
	Jobs   []string `json:"jobs,omitempty"`
}

// Purges is what a write purges if the backend answers 200.
type Purges struct {
	Keys []string `json:"keys"`
	// Parts are a route's entries that agree on some params, as CODE:NAME=VALUE.
	Parts  []string `json:"parts"`
	Routes []string `json:"routes"`
}

// Why says what each directive that a request reaches would do with it at a moment.
func Why(config *offline.Config, r *http.Request, session []byte, now time.Time) ([]Verdict, error) {
	visits, err := config.DryRun(r, session)
	if len(visits) == 0 {
		note := "the request reaches no redis_cache directive: " +
			"check its host and port, and the handle blocks and rules before the directive"
		return []Verdict{{Action: "pass", Note: note}}, err
	}
	var verdicts []Verdict
	for _, visit := range visits {
		v := verdictOf(&visit.Forecast, now)
		v.Site = visit.Site.Name()
		v.Path = visit.Path
		v.Gates = visit.Gates
		verdicts = append(verdicts, v)
	}
	return verdicts, err
}

func verdictOf(r *pipeline.Forecast, now time.Time) Verdict {
	switch {
	case r.Refusal != nil:
		return Verdict{Action: "refuse", Note: refusal(r.Refusal)}
	case r.Purge != nil:
		return writeVerdict(r)
	case r.Route == nil:
		return Verdict{Action: "pass", Note: "no route matches, so the request goes to the backend"}
	case r.Bypass != "":
		return Verdict{Action: "bypass", Route: r.Route.Config.Code, Reason: string(r.Bypass), Note: bypassNote(r)}
	}
	v := Verdict{Action: "cache", Route: r.Route.Config.Code, Keys: r.Keys, TTL: TTLAt(r.Route.Route, now)}
	if r.Route.Config.Observe {
		v.Note = "the route is only observed, so the backend answers"
	} else if r.Credentialed {
		v.Note = "the request has credentials, so it stores and uses only what the backend marks public or s-maxage"
	}
	return v
}

func writeVerdict(r *pipeline.Forecast) Verdict {
	v := Verdict{Action: "write", Purges: purgesOf(r.Purge), Jobs: r.Jobs}
	if r.Purge.Size() == 0 {
		v.Note = "no rule fires, so it purges nothing unless its response names groups or a Location"
	}
	return v
}

// purgesOf has no nil list, which JSON would spell as null.
func purgesOf(p *invalidate.Purge) *Purges {
	purges := &Purges{Keys: append([]string{}, p.Keys...), Parts: []string{}, Routes: append([]string{}, p.Routes...)}
	parts := *p
	parts.Groups = nil
	parts.Routes = nil
	for _, mark := range parts.Marks() {
		_, part, _ := strings.Cut(mark, ":") // after the mark's kind
		purges.Parts = append(purges.Parts, part)
	}
	return purges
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
		if g.Check == "" {
			add("gate", "%s is skipped: a param has no value", g.Name)
		} else {
			add("gate", "%s", g.Name+" asks "+g.Check+", and keeps a yes at "+g.Key)
		}
	}
	add("action", "%s", v.Action)
	add("route", "%s", v.Route)
	add("key", "%s", v.Keys...)
	add("ttl", "%s", v.TTL)
	add("reason", "%s", v.Reason)
	if p := v.Purges; p != nil {
		add("purges", "key %s", p.Keys...)
		add("purges", "each entry of %s", p.Parts...)
		add("purges", "the whole route %s", p.Routes...)
	}
	add("job", "%s", v.Jobs...)
	add("note", "%s", v.Note)
	return lines
}

func refusal(err error) string {
	var refused caddyhttp.HandlerError
	if errors.As(err, &refused) {
		return fmt.Sprintf("%v, so the client gets a %d", refused.Err, refused.StatusCode)
	}
	return err.Error()
}
