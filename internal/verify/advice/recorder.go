// Package advice records what tells a user which line to write next: the triggers that purge a route in vain, and
// the writes that change it without purging it. Each list is bounded, and holds no value from a request or a body.
package advice

import (
	"slices"
	"sync"
	"time"
)

// The bounds of a Recorder.
const (
	maxRules  = 4096 // more than any config has, so that only those of old configs are dropped
	maxWrites = 256  // names, in each list of writes
	maxPlaces = 64   // paths or statuses of one route
	// Listed is the length of each list in a report.
	Listed = 5
)

// Recorder holds one process's records. It outlives a config.
type Recorder struct {
	ReadSets ReadSets

	mu      sync.Mutex
	started time.Time           // the config that runs now
	classes map[string][]string // of each route

	rules     *table[trigger]
	fallBacks *table[trigger]
	refills   map[string]*refills // by route

	ended       *table[time.Time]       // when a write of each name last ended
	logouts     *tally                  // the writes that may have ended a session
	queries     *table[time.Time]       // when a GraphQL query of each name last counted as a write
	bypasses    map[string]*bypasses    // by route
	differences map[string]*differences // by route
	splits      map[string]*splits      // by route
}

// NewRecorder makes an empty Recorder.
func NewRecorder() *Recorder {
	return &Recorder{
		ReadSets:    ReadSets{purged: newTable[time.Time](maxTables)},
		rules:       newTable[trigger](maxRules),
		fallBacks:   newTable[trigger](maxWrites),
		refills:     map[string]*refills{},
		ended:       newTable[time.Time](maxWrites),
		logouts:     newTable[struct{}](maxWrites),
		queries:     newTable[time.Time](maxPlaces),
		bypasses:    map[string]*bypasses{},
		differences: map[string]*differences{},
		splits:      map[string]*splits{},
	}
}

// Configure says that a config has started, and gives the classes of its routes by their codes. The counts stay,
// but are no longer current: the new config may have followed the advice.
func (r *Recorder) Configure(classes map[string][]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, triggers := range []*table[trigger]{r.rules, r.fallBacks} {
		for _, row := range triggers.rows {
			row.value.dissolve(r.classes)
		}
	}
	r.classes = map[string][]string{}
	for code, names := range classes {
		r.classes[code] = slices.Compact(slices.Sorted(slices.Values(names))) // two directives may be alike
	}
	r.started = time.Now()
}

// ensure returns the value at a key, which it makes if need be.
func ensure[V any](values map[string]*V, key string) *V {
	if values[key] == nil {
		values[key] = new(V)
	}
	return values[key]
}
