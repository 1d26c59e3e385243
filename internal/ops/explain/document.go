package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/risk"
)

// Document describes the cache of a whole config.
type Document struct {
	Prefix     string      `json:"prefix"`
	Directives []Directive `json:"directives"`
}

// Directive describes one directive.
type Directive struct {
	Site   string  `json:"site"`
	Routes []Route `json:"routes"`
	// Jobs are its destroy_on and enqueue rules.
	Jobs  []Job       `json:"jobs,omitempty"`
	Risks []risk.Risk `json:"risks"`
}

// Job describes what a trigger does besides purging.
type Job struct {
	On     string `json:"on"`
	Action string `json:"action"`
}

// Config describes each directive of a config.
func Config(config *offline.Config) Document {
	document := Document{Prefix: config.Prefix}
	for _, site := range config.Sites {
		d := Directive{Site: site.Name(), Routes: Routes(site.Directive)}
		d.Risks = risksOf(site, d.Routes)
		if sessions := site.Directive.Sessions; sessions != nil {
			for _, trigger := range sessions.DestroyOn {
				d.Jobs = append(d.Jobs, Job{trigger.String(), "destroys the sessions of " + site.Config.Session.Index})
			}
		}
		for _, queue := range site.Directive.Queues {
			d.Jobs = append(d.Jobs, Job{queue.Trigger.String(), "pushes a job onto " + queue.List})
		}
		document.Directives = append(document.Directives, d)
	}
	return document
}

// Markdown is the document as a team would keep it by hand.
func (d Document) Markdown() string {
	text := "# Cache\n\nEach key follows the prefix " + cmp.Or(code(d.Prefix), `""`) + ". " +
		"Worst staleness is how long a change that no trigger announces can go unseen.\n"
	for _, directive := range d.Directives {
		text += "\n## " + directive.Site + "\n\n### Routes\n\n" + routeTable(directive.Routes)
		text += "\n### Triggers to keys\n\n" + triggerMatrix(directive.Routes)
		if directive.Jobs != nil {
			rows := [][]string{{"Trigger", "Action"}}
			for _, job := range directive.Jobs {
				rows = append(rows, []string{code(job.On), job.Action})
			}
			text += "\n### Jobs\n\n" + table(rows)
		}
		if len(directive.Risks) > 0 {
			text += "\n### Risks\n\n"
		}
		for _, found := range directive.Risks {
			text += "- " + found.Message + "\n"
		}
	}
	return text
}

func routeTable(routes []Route) string {
	rows := [][]string{{"Code", "Request", "Key", "Scope", "TTL", "Worst staleness", "Triggers"}}
	for _, r := range routes {
		key := code(r.Key)
		if r.Groups != nil {
			key += " in " + code(r.Groups...)
		}
		scope := cmp.Or(r.Scope, "gate")
		if r.Gates != nil {
			scope += ", behind " + code(r.Gates...)
		}
		if r.Observe {
			scope += ", observed only"
		}
		var triggers []string
		for _, trigger := range r.Triggers {
			triggers = append(triggers, trigger.On)
		}
		request := strings.TrimSpace(strings.Join(r.Methods, "|") + " " + r.Path)
		rows = append(rows, []string{r.Code, code(request), key, scope, r.TTL, r.WorstStaleness, code(triggers...)})
	}
	return table(rows)
}

func triggerMatrix(routes []Route) string {
	var rows [][]string
	for _, r := range routes {
		for _, trigger := range r.Triggers {
			rows = append(rows, []string{code(trigger.On), code(r.Key), reach(&trigger)})
		}
	}
	slices.SortStableFunc(rows, func(a, b []string) int { return strings.Compare(a[0], b[0]) })
	return table(slices.Insert(rows, 0, []string{"Trigger", "Purges", "For"}))
}

func reach(t *Trigger) string {
	switch {
	case t.WholeRoute():
		return "the whole route"
	case t.Unbound != nil:
		return code(t.Bindings...) + ", any " + code(t.Unbound...)
	}
	return cmp.Or(code(t.Bindings...), "its one key")
}

func code(texts ...string) string {
	if strings.Join(texts, "") == "" {
		return ""
	}
	return "`" + strings.Join(texts, "`, `") + "`"
}

// table pads its cells, so that it reads as well in a terminal. The first row is the heading.
func table(rows [][]string) string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i] = strings.ReplaceAll(row[i], "|", `\|`)
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	var rule []string
	for _, width := range widths {
		rule = append(rule, strings.Repeat("-", width))
	}
	var text strings.Builder
	for _, row := range slices.Insert(rows, 1, rule) {
		for i, cell := range row {
			fmt.Fprintf(&text, "| %-*s ", widths[i], cell)
		}
		text.WriteString("|\n")
	}
	return text.String()
}
