package risk

import (
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func (s *Site) shadowedRoutes() (risks []Risk) {
	routes := s.Directive.Routes
	for i, r := range routes {
		var shadows []string
		isOpen := false
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			if !r.Takes(method) {
				continue
			}
			first := slices.IndexFunc(routes[:i], func(earlier *directive.Route) bool {
				return earlier.Takes(method) && takesAllPaths(earlier, r.Pattern) && asksNoMore(earlier, r)
			})
			if first < 0 {
				isOpen = true
			} else {
				shadows = appendNew(shadows, routes[first].Config.Path)
			}
		}
		if !isOpen {
			risks = append(risks, newRisk(ShadowedRoute, r.Config.Code,
				"Route `%s` never matches: the earlier route %s shadows it, since the first match wins. Move it up.",
				r.Config.Path, quoted(shadows)))
		}
	}
	return risks
}

// takesAllPaths knows that a route leaves to its twin the paths with the other ending.
func takesAllPaths(r *directive.Route, pattern *keys.Pattern) bool {
	sameEnding := strings.HasSuffix(r.Config.Path, "/") == strings.HasSuffix(pattern.String(), "/")
	return r.Pattern.Covers(pattern) && (sameEnding || !r.Pattern.Twin(pattern))
}

// asksNoMore reports whether the when and match lines of one route hold whenever those of another do.
func asksNoMore(r, other *directive.Route) bool {
	if len(r.Config.MatchRaw) > 0 && !reflect.DeepEqual(r.Config.MatchRaw, other.Config.MatchRaw) {
		return false
	}
	for name, value := range r.Config.When {
		if wanted, tested := other.Config.When[name]; !tested || wanted != value || !sameParam(r, other, name) {
			return false
		}
	}
	return true
}

func sameParam(r, other *directive.Route, name string) bool {
	a := r.Target.Params[r.Target.Params.Index(name)]
	b := other.Target.Params[other.Target.Params.Index(name)]
	samePlace := a.Source.Kind() != keys.FromParam || r.Config.Path == other.Config.Path
	return samePlace && a.Source.Identity() == b.Source.Identity() && a.Default == b.Default && a.As == b.As
}

func (s *Site) deadRules() (risks []Risk) {
	for _, trigger := range s.Directive.Triggers() {
		if trigger.Events != nil && !s.HasEvents {
			risks = appendNew(risks, newRisk(DeadRule, "",
				"The rule `%s` can never fire, but for a call of the admin API: "+
					"the global option has no `events` line to say where events come from.", trigger))
		}
		if r := s.readerOf(trigger); r != nil {
			risks = appendNew(risks, newRisk(DeadRule, r.Config.Code,
				"The rule `%s` can never fire, but for a GraphQL mutation: route `%s` takes each such POST as a read. "+
					"Narrow the route with `when` or `match`, or give it a path of its own.", trigger, r.Config.Path))
		}
	}
	if list := s.Directive.Rules; len(list.Outside) == 0 {
		for _, trigger := range list.Harmless {
			if trigger.NamesGet() { // it also says that a redirect or a socket does not write
				continue
			}
			risks = append(risks, newRisk(DeadRule, "",
				"`harmless %s` changes nothing: it holds back only rules from outside the routes, and there is none. "+
					"Add `purge_on any`, or take the line out.", trigger))
		}
	}
	return risks
}

var graphQLWords = regexp.MustCompile(`(?i)graphql|gql|\{body\.(?:query|operationName|variables)\b`)

// readerOf finds a route that takes as reads all the requests that a rule is for.
func (s *Site) readerOf(trigger *invalidate.Trigger) *directive.Route {
	pattern, err := keys.ParsePattern(trigger.Path)
	if err != nil || !slices.Equal(trigger.Methods, []string{http.MethodPost}) {
		return nil
	}
	for _, r := range s.Directive.Routes {
		takesAll := r.Takes(http.MethodPost) && len(r.Config.When)+len(r.Config.MatchRaw) == 0
		if takesAll && takesAllPaths(r, pattern) && !looksLikeGraphQL(r, trigger) {
			return r
		}
	}
	return nil
}

func looksLikeGraphQL(r *directive.Route, trigger *invalidate.Trigger) bool {
	texts := slices.AppendSeq([]string{trigger.Path, r.Config.Code}, maps.Values(trigger.Bind))
	for _, param := range r.Target.Params {
		texts = append(texts, param.Source.String())
	}
	return slices.ContainsFunc(texts, graphQLWords.MatchString)
}

func (s *Site) barsInPaths() (risks []Risk) {
	paths := pathsOf(s.Directive)
	for _, g := range s.Directive.Gates {
		paths = append(paths, g.Config.Paths...)
	}
	for _, trigger := range s.Directive.Rules.Harmless {
		paths = append(paths, trigger.Path)
	}
	for _, path := range paths {
		if strings.Contains(path, "|") {
			risks = appendNew(risks, newRisk(BarInPath, "",
				"`%s` is one path with a literal `|`, not a choice of paths. Give each path a line of its own.", path))
		}
	}
	return risks
}

func (s *Site) gatesUnderObserve() (risks []Risk) {
	for _, r := range s.Directive.Routes {
		for _, g := range s.Directive.GatesOf(r.Route) {
			if r.Config.Observe && g.Config.Otherwise == "" {
				risks = appendNew(risks, newRisk(GateUnderObserve, "",
					"Gate `%s` refuses requests even under `observe`. Write `otherwise bypass` if the backend "+
						"keeps its own checks, or `otherwise refuse` to keep this.", g.Config.Name))
			}
		}
	}
	return risks
}

func needsLogin(p keys.Param) bool {
	return p.Source.Kind()&keys.FromLogin != 0 && !p.Optional && p.Default == ""
}

func (s *Site) loginsWithoutScope() (risks []Risk) {
	for _, r := range s.Directive.Routes {
		c := &r.Config
		if c.Scope == route.Anonymous && c.TTL != route.Origin && slices.ContainsFunc(r.Target.Params, needsLogin) {
			risks = append(risks, newRisk(LoginWithoutScope, c.Code,
				"Route `%s` needs a session or token, but under `scope anonymous` each request with one bypasses. "+
					"Write `scope shared` if its key tells the responses apart, or else `scope private`.", c.Path))
		}
	}
	return risks
}

// ownPlaceholders are the cache's, which Caddy's matchers do not know.
var ownPlaceholders = regexp.MustCompile(`\{(?:body|session|gate|param|jwt)\.[^{}]+\}`)

func (s *Site) placeholdersInMatch() (risks []Risk) {
	for _, r := range s.Directive.Routes {
		for _, name := range slices.Sorted(maps.Keys(r.Config.MatchRaw)) {
			for _, placeholder := range ownPlaceholders.FindAllString(string(r.Config.MatchRaw[name]), -1) {
				risks = appendNew(risks, newRisk(PlaceholderInMatch, r.Config.Code,
					"Route `%s` has `%s` in `match`, where it is always empty: Caddy's matchers do not know it. "+
						"Name it in a `param` line, and test that with `when`.", r.Config.Path, placeholder))
			}
		}
	}
	return risks
}
