package placement

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/fileserver"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"
	maphandler "github.com/caddyserver/caddy/v2/modules/caddyhttp/map"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// A step is a branch or a handler, reduced to its part in choosing a backend.
type step struct {
	// A branch has a group, and conditions of which one must hold for its inner steps to run.
	group      string
	conditions []condition
	inner      []step

	// values are the placeholders that a handler chooses by.
	values []value
	// maybe are tests that Caddy makes for some responses only, so each is made beforehand.
	maybe []test
	// change does to a request what the handler would.
	change func(*http.Request)

	// turnsAway says that a request which gets here must bypass, since a hit would skip the step.
	turnsAway bool
	// last says that no request goes on from here.
	last bool
	// gap is the widest in the step.
	gap gap
}

// A condition is a set of matchers. The covered ones come first, so that a request
// which fails them keeps its variant whatever the others would say.
type condition struct {
	first, rest test
}

// A test is some matchers that must all hold.
type test struct {
	matchers caddyhttp.MatcherSet
	name     string
	gap      gap
	pure     bool
}

type value struct {
	placeholder string
	gap         gap
}

func widestGap(steps []step) (widest gap) {
	for i := range steps {
		widest = max(widest, steps[i].gap)
	}
	return widest
}

func (c *cover) stepsOf(list []branch) (steps []step) {
	for _, b := range list {
		s := step{group: b.group, last: b.terminal}
		for _, set := range b.matchers {
			made := c.conditionOf(set)
			s.conditions = append(s.conditions, made)
			s.gap = max(s.gap, made.first.gap, made.rest.gap)
		}
		for _, h := range b.handlers {
			s.inner = append(s.inner, c.stepOf(h))
		}
		s.gap = max(s.gap, widestGap(s.inner))
		steps = append(steps, s)
	}
	return steps
}

func (c *cover) stepOf(h handler) step {
	if h.turnsAway() {
		return step{turnsAway: true, gap: lacking}
	}
	s := step{inner: c.stepsOf(h.inner), change: changeOf(h.module), last: h.answers() && h.answersAll()}
	for _, placeholder := range choosesBy(h) {
		if gap := c.gapOfValue(placeholder); gap != covered {
			s.values = append(s.values, value{placeholder, gap})
			s.gap = max(s.gap, gap)
		}
	}
	aside := c.stepOfEach(matchersIn(slices.Concat(h.onResponse...)))
	s.maybe = aside.maybe
	s.gap = max(s.gap, aside.gap, widestGap(s.inner))
	return s
}

// stepOfEach counts matchers one by one, whether or not a request would get to them.
func (c *cover) stepOfEach(matchers []any) (s step) {
	for _, matcher := range matchers {
		if made := c.testOf(caddyhttp.MatcherSet{matcher}); made.gap != covered {
			s.maybe = append(s.maybe, made)
			s.gap = max(s.gap, made.gap)
		}
	}
	slices.SortFunc(s.maybe, func(a, b test) int { return strings.Compare(a.name, b.name) })
	return s
}

func matchersIn(list []branch) (matchers []any) {
	for _, b := range list {
		matchers = append(matchers, slices.Concat(b.matchers...)...)
		for _, h := range b.handlers {
			matchers = slices.Concat(matchers, matchersIn(h.inner), matchersIn(slices.Concat(h.onResponse...)))
		}
	}
	return matchers
}

func (c *cover) conditionOf(set caddyhttp.MatcherSet) condition {
	var first, rest caddyhttp.MatcherSet
	for _, matcher := range byField(set) {
		reads := readsOf(matcher)
		readsCaptures := slices.ContainsFunc(reads, func(read string) bool { return canonical(read) == regexpFamily })
		if c.gapOf(reads...) == lacking || readsCaptures {
			rest = append(rest, matcher)
		} else {
			first = append(first, matcher)
		}
	}
	return condition{first: c.testOf(first), rest: c.testOf(rest)}
}

// byField splits the header matchers of a set, since the variant may cover only some of their fields.
func byField(set caddyhttp.MatcherSet) (split caddyhttp.MatcherSet) {
	for _, matcher := range set {
		fields, ok := matcher.(*caddyhttp.MatchHeader)
		if !ok {
			split = append(split, matcher)
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(*fields)) {
			split = append(split, &caddyhttp.MatchHeader{name: (*fields)[name]})
		}
	}
	return split
}

func (c *cover) testOf(matchers caddyhttp.MatcherSet) test {
	name := keys.Variant{}.With(Spell(caddyhttp.MatcherSets{matchers})) // a list of addresses can be long
	return test{
		matchers: matchers,
		name:     string(name[:]),
		gap:      c.gapOf(readsOf(matchers...)...),
		pure:     !slices.ContainsFunc(matchers, func(matcher any) bool { return !isPure(matcher) }),
	}
}

// choosesBy lists the placeholders by which a handler picks a backend, or what to ask of it.
func choosesBy(h handler) []string {
	switch module := h.module.(type) {
	case *rewrite.Rewrite:
		return placeholdersIn(module)
	case *fileserver.FileServer:
		return placeholdersIn([]any{module.Root, module.FileSystem, module.IndexNames})
	case *reverseproxy.Handler:
		choices := []any{module.Rewrite, module.DynamicUpstreams}
		for _, upstream := range module.Upstreams {
			choices = append(choices, upstream.Dial)
		}
		if transport := h.fastCGI(); transport != nil {
			choices = append(choices, transport.Root)
		}
		return placeholdersIn(choices)
	}
	return nil
}

// changeOf is nil unless the handler changes what later matchers read, and does no I/O.
func changeOf(module any) func(*http.Request) {
	switch module := module.(type) {
	case *rewrite.Rewrite:
		return func(r *http.Request) { module.Rewrite(r, replacerOf(r)) }
	case *headers.Handler:
		if module.Request != nil {
			return module.Request.ApplyToRequest
		}
	case *caddyhttp.VarsMiddleware:
		return served(module)
	case *maphandler.Handler:
		return served(module)
	}
	return nil
}

// served runs a handler that never fails, with nothing after it.
func served(module caddyhttp.MiddlewareHandler) func(*http.Request) {
	end := caddyhttp.HandlerFunc(func(http.ResponseWriter, *http.Request) error { return nil })
	return func(r *http.Request) { _ = module.ServeHTTP(backend.Discard{}, r, end) }
}

func replacerOf(r *http.Request) *caddy.Replacer {
	return r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
}
