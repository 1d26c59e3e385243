package gate

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func succeeds(code int) bool { return code >= http.StatusOK && code < http.StatusMultipleChoices }

// Guards reports whether the gate applies to a URL, and gives the request its path params.
func (g *Gate) Guards(r *keys.Request) bool {
	for _, pattern := range g.Patterns {
		if values, ok := pattern.Generous(r.HTTP.URL); ok {
			r.PathNames, r.PathValues = pattern.Names(), values
			return true
		}
	}
	r.PathNames = nil
	return g.Patterns == nil
}

// AlwaysGuards reports whether no request that matches a pattern gets to the cache without a yes.
func (g *Gate) AlwaysGuards(pattern *keys.Pattern) bool {
	if g.Config.Optional {
		return false
	}
	covers := func(p *keys.Pattern) bool { return p.Covers(pattern) }
	return g.Patterns == nil || slices.ContainsFunc(g.Patterns, covers)
}

// Action is what a gate does with a request that it guards.
type Action uint8

// The actions.
const (
	// Ask gets a verdict from the cache or the backend.
	Ask Action = iota
	// Skip lets the request by: the gate is optional, and a param has no value.
	Skip
	// Refuse is for a request that cannot be checked.
	Refuse
	// Bypass is Refuse under otherwise bypass: the backend decides, and the cache stays out of it.
	Bypass
)

// Check is how a gate checks one request.
type Check struct {
	Action Action
	// Refusal is set for Refuse, and the rest for Ask.
	Refusal error
	URL     *url.URL
	Slot    store.Slot
	values  []string
}

// CheckOf works out the check of a request that the gate guards.
func (g *Gate) CheckOf(r *keys.Request) Check {
	values, state := g.Target.Params.Read(r, nil)
	return g.checkWith(r, values, state)
}

func (g *Gate) checkWith(r *keys.Request, values []string, state keys.State) Check {
	readsPath := r.PathNames != nil || g.mayReadPath
	switch {
	case state == keys.Unknown && g.hasUnknown(r, keys.FromSession) && !r.Session.IsObject():
		return g.refuse(http.StatusServiceUnavailable, "the session cannot be read")
	case state == keys.Unknown && g.hasUnknown(r, keys.FromGate):
		return g.refuse(http.StatusUnauthorized, "it reads a gate that gave no yes")
	case state > keys.Present, keys.HidesHeaders(r.HTTP.Header), readsPath && !keys.Canonical(r.HTTP.URL):
		return g.refuse(http.StatusBadRequest, "the request is ambiguous")
	case state == keys.Missing && g.Config.Optional:
		return Check{Action: Skip}
	case state == keys.Missing:
		return g.refuse(http.StatusUnauthorized, "a param has no value")
	}
	target, ok := g.check.Expand(values)
	if !ok {
		return g.refuse(http.StatusBadRequest, "a value is a dot segment")
	}
	var credentials string
	if g.ByCredentials || g.lacksValue(r) {
		credentials = g.credentials.Digest(r)
	}
	if i := g.Target.Params.Index(credentialsParam); i >= 0 {
		values[i] = credentials
	}
	variant := keys.Origin(g.seed, r.HTTP).With(target.String(), credentials).With(values...)
	if credentials == "" && g.Needs&keys.FromJWT != 0 { // tokens with the same claim share the yes
		variant = variant.With(string(r.Purpose[:]))
	}
	slot := store.Slot{
		Key:         g.Target.KeyOf(values),
		Variant:     g.credentials.Narrow(variant, r.HTTP.Header), // the check gets those headers
		MaxVariants: route.DefaultMaxVariants,
	}
	return Check{Action: Ask, URL: target, Slot: slot, values: values}
}

func (g *Gate) refuse(code int, why string) Check {
	if g.Bypasses {
		return Check{Action: Bypass}
	}
	return Check{Action: Refuse, Refusal: g.refusal(code, why)}
}

// hasUnknown reports whether a param from one kind of source could not be read.
func (g *Gate) hasUnknown(r *keys.Request, kind keys.Kind) bool {
	return slices.ContainsFunc(g.Target.Params, func(p keys.Param) bool {
		return p.Source.Kind() == kind && p.Read(r).State == keys.Unknown
	})
}

// lacksValue reports whether a param is left out or has its default, and so does not say who is asking.
func (g *Gate) lacksValue(r *keys.Request) bool {
	for i := range g.Target.Params {
		p := &g.Target.Params[i]
		if (p.Optional || p.Default != "") && r.Value(&p.Source).State != keys.Present {
			return true
		}
	}
	return false
}

func (g *Gate) refusal(code int, why string) error {
	return caddyhttp.Error(code, fmt.Errorf("gate %s: %s", g.Config.Name, why))
}
