package advice

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/readset"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const maxTables = 256

// ReadSets records how well purge_on reads works on this node.
type ReadSets struct {
	fills      atomic.Uint64
	everything atomic.Uint64

	mu     sync.Mutex
	purged *table[time.Time] // when a change to each listed table last purged
}

// ReadSetsReport is what status shows of ReadSets.
type ReadSetsReport struct {
	Fills uint64 `json:"fills"`
	// Everything counts the fills whose read set was *, or missing.
	Everything uint64 `json:"everything"`
	// Tables are the listed ones that have caused the most purges.
	Tables []Count `json:"tables"`
}

// Filled counts a fill that asked for its read set.
func (r *ReadSets) Filled(readEverything bool) {
	r.fills.Add(1)
	if readEverything {
		r.everything.Add(1)
	}
}

// Purged notes the tables in a purge. Each node calls it, since only one of them reads the database's log.
func (r *ReadSets) Purged(purge *invalidate.Purge) {
	var tables []string
	for _, mark := range purge.Marks {
		if name, found := readset.ChangedTable(mark); found && !slices.Contains(tables, name) {
			tables = append(tables, name)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range tables {
		*r.purged.add(name) = time.Now()
	}
}

// ChangedSince lists the listed tables whose changes have purged since a time.
func (r *ReadSets) ChangedSince(since time.Time) (tables []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, row := range r.purged.rows {
		if row.value.After(since) {
			tables = append(tables, name)
		}
	}
	return tables
}

// rarestFirst orders tables by their changes. One that always changes is in each difference, and says little.
func (r *ReadSets) rarestFirst(a, b string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(cmp.Compare(r.purged.count(a), r.purged.count(b)), strings.Compare(a, b))
}

// Report sums up the records.
func (r *ReadSets) Report() ReadSetsReport {
	r.mu.Lock()
	defer r.mu.Unlock()
	return ReadSetsReport{Everything: r.everything.Load(), Fills: r.fills.Load(), Tables: r.purged.top(strings.Compare)}
}
