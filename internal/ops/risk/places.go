package risk

import (
	"net/http"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/placement"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const moveIt = " Move the directive into the `handle` block that holds the `reverse_proxy`."

func (s *Site) aheadOfAccessRules() []Risk {
	var words []string
	for _, p := range s.Places {
		words = append(words, p.LaterAccessRules()...)
	}
	if words == nil {
		return nil
	}
	slices.Sort(words)
	return []Risk{newRisk(AheadOfAccessRules, "",
		"The directive runs ahead of access rules (%s), so each request that reaches them bypasses the cache. "+
			"Take out the `order redis_cache` line, or put the directive after them, next to the `reverse_proxy`.",
		quoted(slices.Compact(words)))}
}

// atEachPlace keeps the risks that hold on each way to the directive.
func (s *Site) atEachPlace(find func(*placement.Place) []Risk) (risks []Risk) {
	for i, p := range s.Places {
		here := find(p)
		if i == 0 {
			risks = here
		}
		risks = slices.DeleteFunc(risks, func(r Risk) bool { return !slices.Contains(here, r) })
	}
	return risks
}

func (s *Site) unreachable(p *placement.Place) (risks []Risk) {
	reach := p.Reach(s.Directive.OriginalPaths)
	switch {
	case reach.Taken("/*"):
		return []Risk{newRisk(Unreachable, "",
			"The directive is never reached: a `handle` block or handler before it answers every request."+moveIt)}
	case !p.HasBackend():
		risks = append(risks, newRisk(Unreachable, "",
			"No backend follows the directive, so it is never reached by a request that a `handle` block answers."+
				moveIt))
	case p.MissesProxy():
		risks = append(risks, newRisk(Unreachable, "",
			"The directive is never reached by a request for the `reverse_proxy`, which answers before it."+moveIt))
	}
	for _, path := range pathsOf(s.Directive) {
		risks = append(risks, unreachablePath(reach, path)...)
	}
	for _, trigger := range s.Directive.Triggers() {
		if len(trigger.Methods) > 0 && !p.Admits(mayFire(trigger)) {
			risks = appendNew(risks, newRisk(DeadRule, "",
				"The rule `%s` can never fire: a `method` matcher keeps that write from the directive. "+
					"Let writes through it too.", trigger))
		}
	}
	return risks
}

// mayFire makes the test of whether a request with some method can match a rule. A POST may name any other.
func mayFire(trigger *invalidate.Trigger) func(method string) bool {
	takesAny := strings.EqualFold(trigger.Methods[0], "any")
	return func(method string) bool {
		return method == http.MethodPost || slices.Contains(trigger.Methods, method) ||
			takesAny && invalidate.IsWrite(method)
	}
}

func unreachablePath(reach *placement.Reach, path string) []Risk {
	if reach.Taken(path) {
		return []Risk{newRisk(Unreachable, "",
			"`%s` never reaches the directive: a `handle` block or handler before it answers that path."+moveIt, path)}
	}
	if matchers := reach.Outside(path); matchers != nil {
		return []Risk{newRisk(Unreachable, "",
			"`%s` never reaches the directive, which sees only %s, so a route or rule for it can never fire. "+
				"Widen that matcher, or mend the path.", path, quoted(matchers))}
	}
	if prefix := strings.TrimSuffix(reach.Stripped, "/"); prefix != "" && strings.HasPrefix(path, prefix+"/") {
		return []Risk{newRisk(Unreachable, "",
			"`%s` starts with `%s`, which is stripped before the directive, so requests for it never match. "+
				"Leave the prefix out, or add `paths original`.", path, prefix)}
	}
	return nil
}

// pathsOf lists the paths of the reads and writes that the directive must see.
func pathsOf(d *directive.Directive) (paths []string) {
	for _, r := range d.Routes {
		paths = append(paths, r.Config.Path)
	}
	for _, trigger := range d.Triggers() {
		if trigger.Path != "" {
			paths = append(paths, trigger.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (s *Site) frontController() []Risk {
	if s.Directive.OriginalPaths {
		return nil
	}
	for _, p := range s.Places {
		script := p.FrontController()
		isBelowScript := func(path string) bool { return strings.HasPrefix(path, strings.TrimSuffix(script, "/")+"/") }
		if script != "" && !slices.ContainsFunc(pathsOf(s.Directive), isBelowScript) {
			return []Risk{newRisk(FrontController, "",
				"A rewrite to `%s` comes before the directive, so its routes and rules see that one path "+
					"for many URLs. Add `paths original`.", script)}
		}
	}
	return nil
}

// UncoveredHeaders lists the request's values that later handlers put in headers, and that some variant lacks.
func (s *Site) UncoveredHeaders() (risks []Risk) {
	decisions := placement.DecisionsAt(s.Places)
	var values []placement.HeaderValue
	routes := map[placement.HeaderValue][]string{}
	for _, r := range s.Directive.Routes {
		for _, value := range decisions.LackingHeaderValues(r.Route) {
			values = appendNew(values, value)
			routes[value] = append(routes[value], r.Config.Code)
		}
	}
	for _, value := range values {
		risks = append(risks, newRisk(HeaderNotCovered, "",
			"`%s` uses `%s`, which the variant of %s lacks, so a hit may be a response made for another value. "+
				"If the response depends on it, name it in `vary` or a `param`.",
			value.Word, Shorten("{"+value.Placeholder+"}"), quoted(routes[value])))
	}
	return risks
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
