package suggest

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// A logout changes no response that is fetched again, so by its refills it looks as harmless as a write can be.
// These are the names by which one is known that deletes no row and clears no cookie.
var (
	// revocation is for paths, tables and columns.
	revocation = regexp.MustCompile(`(?i)(log|sign)[-_]?(out|off)|revo[kc]|invalidat|(black|block|deny)[-_]?list|` +
		`delet|destroy|disabl|deactivat|suspen|(\b|_)ban(s|ned)?(\b|_)`)
	// accessColumn is for columns alone, since inserts into tables with such names give access and take none.
	accessColumn = regexp.MustCompile(`(?i)^(is_?)?active$|enabled|expir|valid|locked|blocked|status|state|` +
		`role|admin|staff|superuser|permission|scope|password|secret|^token|token$|version|session_?data|^sess$`)
	// plainName needs no quotes in a Caddyfile.
	plainName = regexp.MustCompile(`^[\pL\pN_$-]+$`)
)

// ForPurges suggests harmless for the writes and changes that purge a route in vain, unless they may end somebody's
// access. It knows only of fall-backs: a rule is there because its author knows that the write changes something.
func ForPurges(target *invalidate.Target, purges advice.Purges) (suggestions []Suggestion) {
	if slices.ContainsFunc(target.Triggers, rules.IsFallBack) {
		return nil // a route's own fall-back fires for a harmless write too
	}
	for _, trigger := range purges.Triggers {
		if !inVain(target.Code, trigger) || trigger.MayLogOut {
			continue
		}
		suggestion, safe := harmlessFor(trigger.Name)
		if !safe || len(trigger.Changes) == advice.Listed { // there may be more
			continue
		}
		if len(trigger.Changes) > 0 {
			suggestion = Suggestion{Text: fmt.Sprintf(
				"but %s changed after it, so give it a purge_on there, and only then mark it harmless",
				strings.Join(trigger.Changes, " and "))}
		}
		suggestion.Text = fmt.Sprintf("nearly all refills after %s were unchanged: %s", trigger.Name, suggestion.Text)
		suggestions = append(suggestions, suggestion)
	}
	return suggestions
}

func inVain(code string, trigger advice.Trigger) bool {
	if !trigger.FallBack || !trigger.Current || min(trigger.Count, trigger.Refills) < leastSeen {
		return false
	}
	return !slices.Contains(trigger.Changes, code)
}

// harmlessFor finds the narrowest line for a write's folded name, or for an operation and its table.
func harmlessFor(name string) (suggestion Suggestion, safe bool) {
	operation, subject, _ := strings.Cut(name, " ")
	switch operation {
	case "delete", "truncate", http.MethodDelete:
		return suggestion, false
	case "insert":
		return addHarmless("insert " + subject), isPlainTable(subject) && !revocation.MatchString(subject)
	case "update":
		return forUpdate(subject)
	}
	rule, spelled := ruleFor(name, nil)
	return addHarmless(rule), spelled && !revocation.MatchString(subject)
}

// forUpdate takes a table, and its changed columns if they are known, as in "public.users (last_login)".
func forUpdate(subject string) (suggestion Suggestion, safe bool) {
	table, list, known := strings.Cut(subject, " (")
	if !known {
		text := "give the table REPLICA IDENTITY FULL, and status will name the columns for a harmless column line"
		return Suggestion{Text: text}, true
	}
	if list == ")" {
		text := "it changes no column, so `harmless column " + table + ".COLUMN` spares it, for any harmless column"
		return Suggestion{Text: text}, true
	}
	line := "column"
	for column := range strings.SplitSeq(strings.TrimSuffix(list, ")"), ", ") {
		if !plainName.MatchString(column) || revocation.MatchString(column) || accessColumn.MatchString(column) {
			return suggestion, false
		}
		line += " " + table + "." + column
	}
	return addHarmless(line), isPlainTable(table)
}

func isPlainTable(table string) bool {
	schema, name, _ := strings.Cut(table, ".")
	return plainName.MatchString(schema) && plainName.MatchString(name)
}

func addHarmless(arguments string) Suggestion {
	line := "harmless " + arguments
	const condition = "if it changes nothing that is cached and ends nobody's access"
	return Suggestion{Line: line, Text: condition + ", add `" + line + "` outside the routes"}
}
