package fetch

import (
	"slices"
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	// uncacheableFor is how long requests do not wait for a variant's fills, after a response that could not be
	// stored.
	uncacheableFor = 2 * time.Minute
	// contestedFor is how long a route remembers that a purge has voided a fill.
	contestedFor = 5 * time.Second
	// contestedAfter is the number of voided fills in a row after which requests stop waiting: the variant is then
	// purged faster than it can be filled.
	contestedAfter = 2
	// maxNotes bounds the variants that one route remembers.
	maxNotes = 4096
)

// queues tracks, for one route on this node, who waits for which variant, and for which variants waiting is useless.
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
	lastVoided  string // the id of the last fill that was counted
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

// noteVoided counts a fill that a purge has voided. Each fill counts once, however many waited for it.
func (q *queues) noteVoided(variant keys.Variant, fill string, now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := q.current(variant, now)
	if n.lastVoided != fill {
		q.put(variant, note{until: now.Add(contestedFor), voided: n.voided + 1, lastVoided: fill})
	}
}

// notePurged extends the note of a variant whose fill has lost to a purge. Once requests have stopped waiting, no
// waiter is left to call noteVoided.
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
	for other := range q.notes { // evict at random: a lost note costs only one more wait
		if len(q.notes) < maxNotes {
			break
		}
		delete(q.notes, other)
	}
	q.notes[variant] = n
}
