package advice

import (
	"strings"
	"time"
)

// bypasses are the reads of one route that have bypassed for their credentials.
type bypasses struct {
	count  uint64
	latest time.Time
}

// BypassedForCredentials notes a read that has bypassed because its route's scope is anonymous.
func (r *Recorder) BypassedForCredentials(code string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	counted := ensure(r.bypasses, code)
	counted.count++
	counted.latest = time.Now()
}

// BypassesForCredentials counts those of a route. It is 0 if the config that runs now has had none.
func (r *Recorder) BypassesForCredentials(code string) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if counted := r.bypasses[code]; counted != nil && !counted.latest.Before(r.started) {
		return counted.count
	}
	return 0
}

// QueryCountedAsWrite notes, by its FoldedName, a GraphQL query that no route has taken.
func (r *Recorder) QueryCountedAsWrite(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*r.queries.add(name) = time.Now()
}

// QueriesCountedAsWrites lists the most frequent of those that have also come under the config that runs now.
func (r *Recorder) QueriesCountedAsWrites() (current []Count) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, queries := range r.queries.top(strings.Compare) {
		if !r.queries.rows[queries.Name].value.Before(r.started) {
			current = append(current, queries)
		}
	}
	return current
}
