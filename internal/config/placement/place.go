package placement

import (
	"maps"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// Place is one way to a directive. One in a named route has a place for each invocation.
type Place struct {
	server *caddyhttp.Server
	way    []turn // from the outside in
}

// A turn is the branch that a request enters in a list, and the handler in it that leads on.
type turn struct {
	list    []branch
	branch  int
	handler int
}

func (t turn) entered() *branch { return &t.list[t.branch] }

// Find lists the places of each handler of a type. The servers' routes must be provisioned.
func Find[H comparable](servers map[string]*caddyhttp.Server) map[H][]*Place {
	places := map[H][]*Place{}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		server := servers[name]
		visit := func(module any, way []turn) {
			if found, ok := module.(H); ok {
				places[found] = append(places[found], &Place{server: server, way: way})
			}
		}
		builder := treeBuilder{server: server}
		walk(builder.branches(server.Routes), nil, visit)
		if server.Errors != nil {
			walk(builder.branches(server.Errors.Routes), nil, visit)
		}
	}
	return places
}

func walk(list []branch, way []turn, visit func(module any, way []turn)) {
	for i := range list {
		for j, h := range list[i].handlers {
			here := append(slices.Clone(way), turn{list: list, branch: i, handler: j})
			visit(h.module, here)
			walk(h.inner, here, visit)
			for _, other := range h.onResponse {
				walk(other, here, visit)
			}
		}
	}
}

// before lists what comes before the directive, in order. A branch that
// would have kept the request from the directive is marked as terminal.
func (p *Place) before() (list []branch) {
	for _, t := range p.way {
		for _, earlier := range t.list[:t.branch] {
			earlier.terminal = earlier.terminal || p.hasEntered(earlier.group)
			list = append(list, earlier)
		}
		list = append(list, branch{handlers: t.entered().handlers[:t.handler]})
	}
	return list
}

// after lists what may follow the directive, in order.
func (p *Place) after() (list []branch) {
	for _, t := range slices.Backward(p.way) {
		list = append(list, branch{handlers: t.entered().handlers[t.handler+1:]})
		if t.entered().terminal {
			break
		}
		for _, later := range t.list[t.branch+1:] {
			if !p.hasEntered(later.group) {
				list = append(list, later)
			}
		}
	}
	return reachable(list)
}

// hasEntered reports whether the way leads through a group, whose other branches Caddy then skips.
func (p *Place) hasEntered(group string) bool {
	return group != "" && slices.ContainsFunc(p.way, func(t turn) bool { return t.entered().group == group })
}

// reachable drops what stands behind a handler that answers every request.
func reachable(list []branch) (kept []branch) {
	for _, b := range list {
		handlers := b.handlers
		b.handlers = nil
		for _, h := range handlers {
			h.inner = reachable(h.inner)
			b.handlers = append(b.handlers, h)
			if h.answersAll() {
				break
			}
		}
		kept = append(kept, b)
		if b.group == "" && b.matchers == nil && (b.terminal || b.answersAll()) {
			break
		}
	}
	return kept
}

// Hosts lists the host matchers on the way.
func (p *Place) Hosts() []string { return valuesOnWay[caddyhttp.MatchHost](p) }

// Name is made of the hosts, or else the listeners, and the paths that lead to the place.
func (p *Place) Name() string {
	site := p.Hosts()
	if site == nil {
		site = p.server.Listen
	}
	return strings.Join(slices.Concat(site, valuesOnWay[caddyhttp.MatchPath](p)), " ")
}

func valuesOnWay[M ~[]string](p *Place) (values []string) {
	for _, t := range p.way {
		for _, matcher := range slices.Concat(t.entered().matchers...) {
			if list, ok := matcher.(*M); ok {
				values = append(values, *list...)
			}
		}
	}
	return values
}
