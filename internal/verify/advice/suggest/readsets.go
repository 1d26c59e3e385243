package suggest

import (
	"fmt"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
)

// forListedTables suggests taking the tables out of purge_on reads that changed while a hit went stale.
func forListedTables(tables []advice.Count) []Suggestion {
	if len(tables) == 0 {
		return nil
	}
	var names []string
	for _, table := range tables {
		names = append(names, table.Name)
	}
	return []Suggestion{{Text: fmt.Sprintf(
		"these tables of purge_on reads changed meanwhile: %s. If the backend keeps a copy of one, "+
			"take it out of that line, as in `except %s`", strings.Join(names, ", "), names[0])}}
}
