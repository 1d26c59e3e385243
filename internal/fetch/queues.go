package fetch

import (
	"slices"
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	// uncacheableFor is how long nobody waits for a variant after a response that could not be stored.
	uncacheableFor = 2 * time.Minute
	// contestedFor is how long it is remembered that a purge has voided a fill.
	contestedFor = 5 * time.Second
	// contestedAfter voided fills in a row, a variant is taken to be written faster than it fills.
	contestedAfter = 2
	// maxNotes bounds the variants that one route remembers.
	maxNotes = 4096
)

// queues is what one route knows, on this node, about waiting for its fills.
type queues struct {
	mu      sync.Mutex
	waiters map[keys.Variant]int
	notes   map[keys.Variant]note
}

// note is why the last fills of a variant were of no use to those who waited.
type note struct {
	until       time.Time
	uncacheable bool
	voided      int
	lastVoided  string // the fill, which each of its waiters reports
}

func (q *queues) join(variant keys.Variant) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiters == nil {
		q.waiters = map[keys.Variant]int{}
	}
	q.waiters[variant]++
}

func (q *queues) leave(variant keys.Variant) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiters[variant]--
	if q.waiters[variant] == 0 {
		delete(q.waiters, variant)
	}
}

// awaited returns a test of whether any request waits for one of the slots.
func (q *queues) awaited(states slotStates) func() bool {
	var variants []keys.Variant
	for i := range states {
		variants = append(variants, states[i].slot.Variant)
	}
	return func() bool {
		q.mu.Lock()
		defer q.mu.Unlock()
		return slices.ContainsFunc(variants, func(variant keys.Variant) bool { return q.waiters[variant] > 0 })
	}
}

// isFutile reports whether a fill of the variant is unlikely to be stored.
func (q *queues) isFutile(variant keys.Variant, now time.Time) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := q.current(variant, now)
	return n.uncacheable || n.voided >= contestedAfter
}

func (q *queues) noteUncacheable(variant keys.Variant, now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.put(variant, note{until: now.Add(uncacheableFor), uncacheable: true})
}

// noteVoided counts a fill that was waited for in vain.
func (q *queues) noteVoided(variant keys.Variant, fill string, now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := q.current(variant, now)
	if n.lastVoided != fill {
		q.put(variant, note{until: now.Add(contestedFor), voided: n.voided + 1, lastVoided: fill})
	}
}

// notePurged keeps a variant contested while its fills go on losing to purges, with no waiter left to say so.
func (q *queues) notePurged(variant keys.Variant, now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if n := q.current(variant, now); n.voided > 0 {
		n.until = now.Add(contestedFor)
		q.put(variant, n)
	}
}

func (q *queues) forget(variant keys.Variant) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.notes, variant)
}

func (q *queues) current(variant keys.Variant, now time.Time) note {
	if n := q.notes[variant]; now.Before(n.until) {
		return n
	}
	return note{}
}

func (q *queues) put(variant keys.Variant, n note) {
	if q.notes == nil {
		q.notes = map[keys.Variant]note{}
	}
	for other := range q.notes { // any will do: it costs one more wait
		if len(q.notes) < maxNotes {
			break
		}
		delete(q.notes, other)
	}
	q.notes[variant] = n
}
