package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/admin"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice/suggest"
)

// findings has a paragraph for each route that was purged or has differed.
func findings(routes []admin.RouteStatus) string {
	var text strings.Builder
	for _, r := range routes {
		rows := slices.Concat(purgeRows(&r.Purges), differenceRows(&r.Differences), volatileRows(r.Volatile))
		rows = append(rows, suggestionRows(r.Suggestions)...)
		if len(rows) > 0 {
			text.WriteString("\n" + r.Code + "\n" + table(rows))
		}
	}
	return text.String()
}

// unroutedFindings has the advice on requests that no route takes.
func unroutedFindings(suggestions []suggest.Suggestion) string {
	if suggestions == nil {
		return ""
	}
	return "\nwithout a route\n" + table(suggestionRows(suggestions))
}

func suggestionRows(suggestions []suggest.Suggestion) (rows [][]string) {
	for _, suggestion := range suggestions {
		rows = append(rows, finding("next", suggestion.Text))
	}
	return rows
}

// tokenFindings has a line for each check that tokens have failed.
func tokenFindings(refusals []jwt.Refusal) string {
	if refusals == nil {
		return ""
	}
	var rows [][]string
	for _, r := range refusals {
		rows = append(rows, finding(fmt.Sprintf("%s (%d)", r.Check, r.Count), r.Latest))
	}
	return "\ntokens not taken\n" + table(rows)
}

func purgeRows(purges *advice.Purges) (rows [][]string) {
	var triggers []string
	for _, trigger := range purges.Triggers {
		format := "%s (%d)"
		if trigger.FallBack {
			format = "%s (%d, fall-back)"
		}
		triggers = append(triggers, fmt.Sprintf(format, trigger.Name, trigger.Count))
	}
	if triggers != nil {
		rows = append(rows, finding("purged by", strings.Join(triggers, ", ")))
	}
	if purges.Refills > 0 {
		share := fmt.Sprintf("%d after a purge, %d%% unchanged", purges.Refills, 100*purges.Unchanged/purges.Refills)
		rows = append(rows, finding("refills", share))
	}
	return rows
}

func differenceRows(d *advice.Differences) (rows [][]string) {
	addNumber := func(label string, n uint64) {
		if n > 0 {
			rows = append(rows, finding(label, fmt.Sprint(n)))
		}
	}
	addList := func(label string, counts []advice.Count) {
		if len(counts) > 0 {
			rows = append(rows, finding(label, counted(counts)))
		}
	}
	addNumber("differences", d.Count)
	addList("  in status", d.Statuses)
	addList("  in paths", d.Paths)
	addList("  after", d.Writes)
	addList("  after changes to", d.Tables)
	addNumber("stale during a write", d.DuringWrite)
	addList("  open", d.OpenWrites)
	addNumber("undecided", d.Undecided)
	return rows
}

func volatileRows(shapes []advice.Volatile) (rows [][]string) {
	for _, shape := range shapes {
		text := shape.Path
		if shape.WithQuery {
			text += "?" + cmp.Or(strings.Join(shape.Query, "&"), "*")
		}
		where := strings.Join(shape.Paths, ", ")
		if shape.Status != "" {
			where = "status, " + shape.Status
		}
		rows = append(rows, finding("volatile", text+" differs in "+where))
	}
	return rows
}

func counted(counts []advice.Count) string {
	var texts []string
	for _, c := range counts {
		texts = append(texts, fmt.Sprintf("%s (%d)", c.Name, c.Count))
	}
	return strings.Join(texts, ", ")
}

func finding(label, text string) []string { return []string{"  " + label, text} }
