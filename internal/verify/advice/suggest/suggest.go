// Package suggest turns the records of a route into the Caddyfile lines to write next.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// leastSeen is how many purges, and refills after them, make a pattern.
const leastSeen = 5

// Suggestion is one change to the Caddyfile.
type Suggestion struct {
	// Line is the line to add, if the records point to one.
	Line string `json:"line,omitempty"`
	// Text says what to do, where and why.
	Text string `json:"text"`
}

// Route is what the advice on differences depends on.
type Route struct {
	Params []string
	// Shared routes answer clients whom the backend may refuse.
	Shared bool
	Fenced bool
	// Ignore are the JSON paths that may differ.
	Ignore []string
}

// Describe reads a Route from its config.
func Describe(r *route.Route) Route {
	described := Route{Params: r.Target.Params.Names(), Shared: r.Config.Scope == route.Shared, Fenced: r.Config.Fence}
	if r.Config.Verify != nil {
		described.Ignore = r.Config.Verify.Ignore
	}
	return described
}

// ForDifferences suggests what would keep a route's hits equal to the backend's answers.
func ForDifferences(r Route, differences advice.Differences) (suggestions []Suggestion) {
	if differences.Current[advice.Refused] {
		suggestions = append(suggestions, forRefusal(r))
	}
	if differences.Current[advice.Unexplained] {
		suggestions = append(suggestions, forChange(r, differences))
	}
	if differences.Current[advice.Unexplained] || differences.Current[advice.Refused] {
		suggestions = append(suggestions, forListedTables(differences.Tables)...)
	}
	if differences.Current[advice.DuringWrite] && !r.Fenced {
		suggestions = append(suggestions, Suggestion{
			Line: "fence",
			Text: "hits were stale while a write was open: if clients hear of a change before its write is " +
				"answered, add `fence` to the route",
		})
	}
	return suggestions
}

// ForVolatile suggests the line that would have a volatile shape cached again, for each that differs only in places.
func ForVolatile(r Route, shapes []advice.Volatile) (suggestions []Suggestion) {
	tooWide := func(path string) bool { return path == advice.WholeBody || strings.Trim(path, "*.") == "" }
	for _, shape := range shapes {
		if len(shape.Paths) == 0 || slices.ContainsFunc(shape.Paths, tooWide) {
			continue
		}
		line := "verify auto ignore " + strings.Join(slices.Concat(r.Ignore, shape.Paths), " ")
		text := fmt.Sprintf("%s bypasses as volatile: if its clients can do with an old %s, give the route `%s`",
			shape.Path, strings.Join(shape.Paths, " and "), line)
		suggestions = append(suggestions, Suggestion{Line: line, Text: text})
	}
	return suggestions
}

func forRefusal(r Route) Suggestion {
	if r.Shared {
		return Suggestion{Text: "the cache has answered clients whom the backend refuses: " +
			"put a gate before the route, or give it scope private"}
	}
	return Suggestion{Text: "the cache has answered clients who had lost their access: " +
		"add a purge_on for the write that takes it away, or put a gate before the route"}
}

func forChange(r Route, differences advice.Differences) Suggestion {
	for _, write := range differences.Writes {
		rule, spelled := ruleFor(write.Name, r.Params)
		if spelled && write.Count*2 >= differences.Count {
			line := "purge_on " + rule
			return Suggestion{
				Line: line,
				Text: fmt.Sprintf("%s came before %d of %d differences: if it is their cause, add `%s` to the route",
					write.Name, write.Count, differences.Count, line),
			}
		}
	}
	return Suggestion{Text: "no write through this node explains the differences: look at the other nodes, " +
		"purge on a table or an event, shorten the ttl, or have verify ignore a path that changes by itself"}
}

// ruleFor spells a folded name as METHOD PATH, if that loads and is narrower than the fall-back. Each id gets a name
// of its own, and none of the route's, which would bind it.
func ruleFor(name string, params []string) (rule string, ok bool) {
	method, path, _ := strings.Cut(name, " ")
	segments := strings.Split(path, "/")
	taken := slices.Clone(params)
	hasWord := false
	for i, segment := range segments {
		if segment != advice.ID {
			hasWord = hasWord || segment != "" && segment != "*"
			continue
		}
		param := freeName(taken)
		taken = append(taken, param)
		segments[i] = ":" + param
	}
	written := invalidate.Rule{Methods: []string{method}, Path: strings.Join(segments, "/")}
	_, err := invalidate.NewPathTrigger(written.Methods, written.Path)
	return written.String(), err == nil && (hasWord || path == "/")
}

func freeName(taken []string) string {
	name := "id"
	for n := 2; slices.Contains(taken, name); n++ {
		name = fmt.Sprint("id", n)
	}
	return name
}
