package suggest

import (
	"fmt"

	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
)

// ForCredentials suggests scope private for a route on which most reads have bypassed for their credentials.
func ForCredentials(bypasses, reads uint64) []Suggestion {
	if bypasses < leastSeen || 2*bypasses <= reads {
		return nil
	}
	text := fmt.Sprintf("%d of %d reads bypassed for their credentials: add `scope private` to cache them for "+
		"each user, or `ignore cookie NAME` for a cookie that the backend does not read", bypasses, reads)
	return []Suggestion{{Line: "scope private", Text: text}}
}

// ForQueries suggests a route for each path on which GraphQL queries count as writes.
func ForQueries(paths []advice.Count) (suggestions []Suggestion) {
	for _, queries := range paths {
		rule, spelled := ruleFor(queries.Name, nil)
		if !spelled || queries.Count < leastSeen {
			continue
		}
		line := "route " + rule
		text := fmt.Sprintf("%d GraphQL queries counted as writes: add `%s` to cache them. Mutations stay writes",
			queries.Count, line)
		suggestions = append(suggestions, Suggestion{Line: line, Text: text})
	}
	return suggestions
}
