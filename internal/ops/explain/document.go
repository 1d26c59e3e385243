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
	// OriginalPaths says that its patterns see the path that the client sent.
	OriginalPaths bool `json:"original_paths,omitempty"`
	// Harmless are the writes that fire no rule from outside the routes.
	Harmless []string `json:"harmless,omitempty"`
	// HarmlessTables are the changes to tables that fire none, such as "insert sessions".
	HarmlessTables []string `json:"harmless_tables,omitempty"`
	// JWT is nil unless it verifies tokens.
	JWT *JWT `json:"jwt,omitempty"`
	// GroupsFrom are the further response headers that name groups.
	GroupsFrom []string `json:"groups_from,omitempty"`
	// PurgeRequests names the matchers that a PURGE or BAN must meet.
	PurgeRequests []string `json:"purge_requests,omitempty"`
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
		document.Directives = append(document.Directives, describeSite(site))
	}
	return document
}

func describeSite(site *offline.Site) Directive {
	compiled := site.Directive
	d := Directive{Site: site.Name(), Routes: Routes(compiled), OriginalPaths: compiled.OriginalPaths}
	d.JWT = describeJWT(compiled)
	d.GroupsFrom = site.Config.GroupsFrom
	d.PurgeRequests = purgeMatchers(&site.Config)
	d.Risks = risksOf(site, d.Routes)
	for _, trigger := range compiled.Rules.Harmless {
		d.Harmless = append(d.Harmless, trigger.String())
	}
	d.HarmlessTables = compiled.Rules.HarmlessTables.Lines()
	for _, trigger := range compiled.DestroyRules() {
		d.Jobs = append(d.Jobs, Job{trigger.String(), "destroys the sessions of " + site.Config.Session.Index})
	}
	for _, queue := range compiled.Queues {
		d.Jobs = append(d.Jobs, Job{queue.Trigger.String(), "pushes a job onto " + queue.List})
	}
	return d
}

// Markdown is the document as a team would keep it by hand.
func (d Document) Markdown() string {
	text := "# Cache\n\nEach key follows the prefix " + cmp.Or(code(d.Prefix), `""`) + ". " +
		"Worst staleness is how long a change that no trigger announces can go unseen.\n"
	for _, directive := range d.Directives {
		text += directive.markdown()
	}
	return text
}

func (d *Directive) markdown() string {
	text := "\n## " + d.Site + "\n\n### Routes\n\n" + routeTable(d.Routes)
	if d.OriginalPaths {
		text += "\nPaths are as the client sent them, before any rewrite.\n"
	}
	text += d.backendNotes()
	text += "\n### Triggers to keys\n\n" + triggerMatrix(d.Routes)
	if slices.ContainsFunc(d.Routes, hasRankedTriggers) {
		text += "\nFor each route, its own rules fire; if none does, those from outside the routes; " +
			"if none of those, the fall-back. A write to its own path purges it besides.\n"
	}
	if d.Harmless != nil {
		text += "\nThese writes are harmless, and fire no rule from outside the routes: " + code(d.Harmless...) + ".\n"
	}
	if d.HarmlessTables != nil {
		text += "\nThese changes to tables are harmless, and fire no rule from outside the routes: " +
			code(d.HarmlessTables...) + ".\n"
	}
	if d.Jobs != nil {
		rows := [][]string{{"Trigger", "Action"}}
		for _, job := range d.Jobs {
			rows = append(rows, []string{code(job.On), job.Action})
		}
		text += "\n### Jobs\n\n" + table(rows)
	}
	if len(d.Risks) > 0 {
		text += "\n### Risks\n\n"
	}
	for _, found := range d.Risks {
		text += "- " + found.Message + "\n"
	}
	return text
}

func hasRankedTriggers(r Route) bool {
	return slices.ContainsFunc(r.Triggers, func(t Trigger) bool { return t.Outside || t.FallBack })
}

func routeTable(routes []Route) string {
	rows := [][]string{{"Code", "Request", "Key", "Scope", "TTL", "Worst staleness", "Triggers"}}
	for _, r := range routes {
		request := code(strings.TrimSpace(strings.Join(r.Methods, "|") + " " + r.Path))
		rows = append(rows,
			[]string{r.Code, request, r.keyCell(), r.scopeCell(), r.ttlCell(), r.WorstStaleness, r.triggersCell()})
	}
	return table(rows)
}

func (r *Route) keyCell() string {
	cell := code(r.Key)
	if r.Groups != nil {
		cell += " in " + code(r.Groups...)
	}
	if r.ResponseParams != nil {
		cell += " with " + code(r.ResponseParams...)
	}
	return cell
}

func (r *Route) scopeCell() string {
	cell := cmp.Or(r.Scope, "gate")
	if r.StoreIf != nil {
		cell += ", a yes if " + code(r.StoreIf...)
	}
	if r.Otherwise != "" {
		cell += ", otherwise " + r.Otherwise
	}
	if r.Gates != nil {
		cell += ", behind " + code(r.Gates...)
	}
	if r.IgnoredHeaders != nil {
		cell += ", " + code("ignore header "+strings.Join(r.IgnoredHeaders, " "))
	}
	if r.Observe {
		cell += ", observed only"
	}
	return cell
}

func (r *Route) ttlCell() string {
	cell := r.TTL
	if r.PrivateTTL != "" {
		cell += ", " + code("private_ttl "+r.PrivateTTL)
	}
	if len(r.Force) > 0 {
		cell += ", " + code("force "+strings.Join(r.Force, " "))
	}
	return cell
}

func (r *Route) triggersCell() string {
	var parts []string
	for _, trigger := range r.Triggers {
		parts = append(parts, code(trigger.On))
	}
	if r.PurgeOnOff {
		parts = append(parts, "none from outside (`purge_on off`)")
	}
	if r.Fence {
		parts = append(parts, "with a `fence`")
	}
	if r.Verify != "" {
		parts = append(parts, code("verify "+r.Verify))
	}
	return strings.Join(parts, ", ")
}

// triggerMatrix has a column for fences only if some route has one.
func triggerMatrix(routes []Route) string {
	heading := []string{"Trigger", "Purges", "For"}
	if slices.ContainsFunc(routes, func(r Route) bool { return r.Fence }) {
		heading = append(heading, "Fences")
	}
	var rows [][]string
	for _, r := range routes {
		for _, t := range r.Triggers {
			row := []string{code(t.On) + origin(t.Outside, t.FallBack), code(r.Key), t.markdown(), t.Fences.markdown()}
			rows = append(rows, row[:len(heading)])
		}
	}
	slices.SortStableFunc(rows, func(a, b []string) int { return strings.Compare(a[0], b[0]) })
	return table(slices.Insert(rows, 0, heading))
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
