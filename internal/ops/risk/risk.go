// Package risk finds what in a valid config its author may not have meant.
package risk

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/placement"
)

// Risk is one such finding.
type Risk struct {
	// Kind is one of the constants.
	Kind    string `json:"kind"`
	Route   string `json:"route,omitempty"`
	Message string `json:"message"`
}

// The kinds of Mistakes.
const (
	AheadOfAccessRules = "ahead-of-access-rules"
	Unreachable        = "unreachable"
	FrontController    = "front-controller"
	ShadowedRoute      = "shadowed-route"
	DeadRule           = "rule-never-fires"
	BarInPath          = "bar-in-path"
	PlaceholderInMatch = "placeholder-in-match"
	GateUnderObserve   = "gate-under-observe"
	LoginWithoutScope  = "login-without-scope"
)

// The kinds that a sound config may have too.
const (
	SharedWithoutGate = "shared-without-gate"
	WholeRoutePurge   = "whole-route-purge"
	HeaderNotCovered  = "header-not-in-variant"
)

// Site is a directive in its config.
type Site struct {
	Directive *directive.Directive
	Places    []*placement.Place
	// HasEvents says that the global option names a source of events.
	HasEvents bool
}

// Name tells the directive from the config's others.
func (s *Site) Name() string {
	var names []string
	for _, p := range s.Places {
		names = append(names, p.Name())
	}
	return strings.Join(slices.Compact(names), ", ")
}

// Mistakes lists what is all but certain to be wrong. Caddy logs each as it loads the config.
func (s *Site) Mistakes() []Risk {
	return slices.Concat(
		s.aheadOfAccessRules(),
		s.atEachPlace(s.unreachable),
		s.frontController(),
		s.shadowedRoutes(),
		s.deadRules(),
		s.barsInPaths(),
		s.placeholdersInMatch(),
		s.gatesUnderObserve(),
		s.loginsWithoutScope(),
	)
}

func newRisk(kind, route, format string, args ...any) Risk {
	return Risk{Kind: kind, Route: route, Message: fmt.Sprintf(format, args...)}
}

var longForms = regexp.MustCompile(`\{(?:param\.|http\.request\.(?:uri\.)?)`)

// Shorten spells placeholders as people type them, not as the Caddyfile adapter leaves them.
func Shorten(template string) string { return longForms.ReplaceAllString(template, "{") }

func quoted(texts []string) string { return "`" + strings.Join(texts, "`, `") + "`" }
