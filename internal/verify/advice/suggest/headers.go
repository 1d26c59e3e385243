package suggest

import (
	"fmt"

	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
)

// ForHeaders suggests ignore header for the request headers that split entries without changing them.
func ForHeaders(needless []advice.Count) (suggestions []Suggestion) {
	for _, header := range needless {
		line := "ignore header " + header.Name
		suggestions = append(suggestions, Suggestion{
			Line: line,
			Text: fmt.Sprintf("the request header %s has cost %d fetches that brought nothing new: "+
				"if the backend never answers by it, add `%s`", header.Name, header.Count, line),
		})
	}
	return suggestions
}
