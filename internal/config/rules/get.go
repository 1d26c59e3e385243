package rules

import (
	"net/http"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// getPatterns are the paths of some lines that name GET. Each read asks about them, so a table narrows them down.
type getPatterns struct {
	table    keys.Table
	patterns []*keys.Pattern
}

func (g *getPatterns) add(triggers []*invalidate.Trigger) {
	for _, trigger := range triggers {
		if trigger.NamesGet() {
			g.table.Add(trigger.Pattern())
			g.patterns = append(g.patterns, trigger.Pattern())
		}
	}
}

// any reports whether one of the patterns that may match a request passes a test.
func (g *getPatterns) any(r *http.Request, test func(*keys.Pattern) bool) bool {
	if g.patterns == nil {
		return false
	}
	var space [8]int
	return slices.ContainsFunc(g.table.Candidates(r.URL, space[:0]), func(i int) bool { return test(g.patterns[i]) })
}

// GetWrites reports whether a GET or HEAD is a write, because a purge_on GET line matches its path.
// A HEAD counts, since most frameworks answer it by running the handler of the GET.
func (l *List) GetWrites(r *http.Request) bool {
	matches := func(pattern *keys.Pattern) bool { return pattern.Readings(r.URL) != nil }
	return l.ownGets.any(r, matches) || l.outsideGets.any(r, matches) && !l.IsHarmlessGet(r)
}

// IsHarmlessGet reports whether a harmless GET line names a read or a WebSocket, however a backend reads its path.
func (l *List) IsHarmlessGet(r *http.Request) bool {
	return l.harmlessGets.any(r, func(pattern *keys.Pattern) bool {
		_, exact := pattern.Exact(r.URL, nil)
		return exact && keys.Canonical(r.URL) && !keys.Misleading(r.Header)
	})
}
