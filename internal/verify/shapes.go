package verify

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
)

const (
	// volatileFor is how long a volatile shape bypasses before it is tried again, and how long a difference counts
	// against its shape.
	volatileFor = 10 * time.Minute
	// maxShapes bounds a node's shapes. A shape is added only when it is checked, once a second at most, so no flood
	// of paths can push one out within volatileFor of its last check.
	maxShapes = 1024
	// maxQueryNames bounds the names that are kept of a volatile shape's query.
	maxQueryNames = 8
)

// shapeName is a path with its ids folded, on one route.
type shapeName struct{ route, path string }

// shape is what the spot checks have learned about the paths of one shapeName.
type shape struct {
	due      time.Time        // of its next check
	differed time.Time        // when it last did
	volatile *advice.Volatile // nil while it is cached
	// explained counts the checks in a row that differed, and whose entries a purge then took.
	explained int
	released  time.Time // when it last ceased to be volatile
}

// shapes is a bounded table that each hit reads without a lock. A change replaces the map and the shape.
type shapes struct {
	mu     sync.Mutex // orders the changes
	byName atomic.Pointer[map[shapeName]*shape]
}

func (t *shapes) all() map[shapeName]*shape {
	if byName := t.byName.Load(); byName != nil {
		return *byName
	}
	return nil
}

// find returns the shape of a request's path, or nil if none of its paths has been checked.
func (t *shapes) find(route, path string) *shape {
	var space [advice.MaxFoldedPath]byte
	folded := advice.AppendFoldedPath(space[:0], path)
	return t.all()[shapeName{route, string(folded)}]
}

// update changes a shape. To add one to a full table, it drops the one that was checked the longest ago.
func (t *shapes) update(name shapeName, change func(*shape)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	byName := map[shapeName]*shape{}
	maps.Copy(byName, t.all())
	var changed shape
	if known := byName[name]; known != nil {
		changed = *known
	} else if len(byName) == maxShapes {
		byDue := func(a, b shapeName) int { return byName[a].due.Compare(byName[b].due) }
		delete(byName, slices.MinFunc(slices.Collect(maps.Keys(byName)), byDue))
	}
	change(&changed)
	byName[name] = &changed
	t.byName.Store(&byName)
}

// bypasses reports whether a request of this shape is volatile.
func (s *shape) bypasses(query string) bool {
	if s == nil || s.volatile == nil || s.volatile.WithQuery && query == "" {
		return false
	}
	lacks := func(name string) bool { return !hasName(query, name) }
	return !slices.ContainsFunc(s.volatile.Query, lacks)
}

// makeVolatile starts a bypass, or renews it. If the answers differed for a request with a query, that may be
// the cause, as with ?sort=random. So that nobody can end the caching of a path by adding one, the bypass is only
// for requests with a query, and with the names that all such requests had in common.
func (s *shape) makeVolatile(path string, read *fetch.Read, difference advice.Difference) {
	query := read.Request.URL.RawQuery
	names := namesOf(query)
	withQuery := query != ""
	if s.volatile != nil {
		withQuery = withQuery && s.volatile.WithQuery
		lacks := func(name string) bool { return !hasName(query, name) }
		names = slices.DeleteFunc(slices.Clone(s.volatile.Query), lacks)
	}
	s.volatile = &advice.Volatile{
		Path:      path,
		WithQuery: withQuery,
		Query:     names,
		Status:    difference.Status,
		Paths:     difference.Paths,
		Until:     time.Now().Add(volatileFor),
	}
}

// release lets a volatile shape be cached again. Its next difference counts as the second, and fires no fall-back.
func (s *shape) release() {
	s.volatile = nil
	s.released = time.Now()
	s.differed = s.released
}

// namesOf lists the first names of a query that are safe to print.
func namesOf(query string) (names []string) {
	for pair := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(pair, "=")
		if name != "" && advice.IsName(name) && !slices.Contains(names, name) && len(names) < maxQueryNames {
			names = append(names, strings.Clone(name))
		}
	}
	return names
}

func hasName(query, wanted string) bool {
	for pair := range strings.SplitSeq(query, "&") {
		if name, _, _ := strings.Cut(pair, "="); name == wanted {
			return true
		}
	}
	return false
}

// Volatile lists the volatile shapes of a route, by their paths.
func (v *Verifier) Volatile(route string) (found []advice.Volatile) {
	for name, s := range v.shapes.all() {
		if name.route == route && s.volatile != nil {
			found = append(found, *s.volatile)
		}
	}
	slices.SortFunc(found, func(a, b advice.Volatile) int { return cmp.Compare(a.Path, b.Path) })
	return found
}
