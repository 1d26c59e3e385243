package catalog

import (
	"slices"

	"github.com/jackc/pgx/v5"
)

// Finding is something about the database that keeps the feed from working, or from working well.
type Finding struct {
	// Fatal says that the feed could not work, or that some route would always bypass.
	Fatal bool   `json:"fatal"`
	Text  string `json:"text"`
	// SQL lists the statements that fix the problem. It is empty if SQL cannot.
	SQL []string `json:"sql,omitempty"`
}

type findings []Finding

func (f *findings) fatal(text string, sql ...string) {
	f.add(Finding{Fatal: true, Text: text, SQL: sql})
}

func (f *findings) warn(text string, sql ...string) { f.add(Finding{Text: text, SQL: sql}) }

func (f *findings) add(finding Finding) { *f = append(*f, finding) }

// withoutRepeats drops each statement that an earlier finding has, since some fail when they are run again.
func (f findings) withoutRepeats() []Finding {
	seen := map[string]bool{}
	for i := range f {
		f[i].SQL = slices.DeleteFunc(f[i].SQL, func(statement string) bool {
			isRepeat := seen[statement]
			seen[statement] = true
			return isRepeat
		})
	}
	return f
}

// LogWholeRows returns the statement that makes the log carry all old values of a table's rows.
func LogWholeRows(table Name) string {
	return "ALTER TABLE " + table.quoted() + " REPLICA IDENTITY FULL;"
}

func (n Name) quoted() string { return quote(n.Schema, n.Name) }

func quote(parts ...string) string { return pgx.Identifier(parts).Sanitize() }
