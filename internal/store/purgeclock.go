package store

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	clockCells      = 1 << 18
	fingerprintBits = 20
	// maxExemptions is the size of each of a clock's two maps of exemptions.
	maxExemptions = 1 << 16
)

var (
	keySeed  = maphash.MakeSeed()
	markSeed = maphash.MakeSeed()
)

// PurgeClock tells whether an entry in memory has been purged, with no index from names to entries. Its time is a count
// of purges. It records the time at which each key and mark was last purged, in a table of fixed size; an entry is
// purged if one of its names has a later time than the entry.
//
// Names that collide in the table may count as purged when they were not. That costs a fetch, never a stale answer.
type PurgeClock struct {
	now   atomic.Uint64 // advances only after a purge is in the cells, so that a reader misses none
	all   atomic.Uint64
	cells [clockCells]cell

	mu sync.RWMutex // orders the purges, and guards the exemptions
	// When exemptions is full, it becomes olderExemptions and the older map is dropped. That only purges more.
	exemptions      map[carriedMark]exemption
	olderExemptions map[carriedMark]exemption
}

// name is the hash of a key or a mark.
type name uint64

func keyName(key string) name { return name(maphash.String(keySeed, key)) }

func markName(mark string) name { return name(maphash.String(markSeed, mark)) }

func (n name) fingerprint() uint64 { return uint64(n) >> (64 - fingerprintBits) }

// cell is one place in the table, and is shared by many names. It remembers which of them was purged last, so a name
// counts as purged by mistake only after two other names in its cell have been.
type cell struct {
	latest atomic.Uint64 // a time, and in the low bits the fingerprint of the name
	before atomic.Uint64 // the latest time of any other name
}

func (c *cell) record(n name, now uint64) {
	if latest := c.latest.Load(); latest&(1<<fingerprintBits-1) != n.fingerprint() {
		c.before.Store(latest >> fingerprintBits)
	}
	c.latest.Store(now<<fingerprintBits | n.fingerprint())
}

// lastPurge returns the time of a name's latest purge, or a later time.
func (c *cell) lastPurge(n name) uint64 {
	if latest := c.latest.Load(); latest&(1<<fingerprintBits-1) == n.fingerprint() {
		return latest >> fingerprintBits
	}
	return c.before.Load()
}

func (c *PurgeClock) cellOf(n name) *cell { return &c.cells[n%clockCells] }

// carriedMark is a shared mark together with one of the routes that carry it.
type carriedMark struct {
	mark    name
	carrier name
}

// exemption says that all purges of a shared mark in a span of the clock have spared one carrier.
type exemption struct {
	after   uint64
	through uint64
}

// Names are what one entry can be purged by.
type Names struct {
	plain   []name
	carried []carriedMark
}

// NamesOf lists a key, the marks of its slot and the groups of its entry.
func NamesOf(key string, marks, groups []string) Names {
	names := Names{plain: make([]name, 0, 1+len(marks)+len(groups))}
	names.plain = append(names.plain, keyName(key))
	for _, carried := range marks {
		mark, carrier := invalidate.ParseMark(carried)
		if carrier == "" {
			names.plain = append(names.plain, markName(mark.String()))
		} else {
			names.carried = append(names.carried, carriedMark{markName(mark.String()), markName(carrier)})
		}
	}
	for _, group := range groups {
		names.plain = append(names.plain, markName(group))
	}
	return names
}

// AddKey adds a further key whose purge reaches the entry.
func (n *Names) AddKey(key string) { n.plain = append(n.plain, keyName(key)) }

// Watch holds the names of one entry, and a time of the clock up to which none of them was purged.
type Watch struct {
	names Names
	since atomic.Uint64
}

// NewWatch starts a Watch at a time of the clock. Take that time before the entry is read or fetched, so that a purge
// in between counts.
func NewWatch(since uint64, names Names) *Watch {
	w := &Watch{names: names}
	w.since.Store(since)
	return w
}

// Now is the clock's time, for NewWatch.
func (c *PurgeClock) Now() uint64 { return c.now.Load() }

// Record notes a purge.
func (c *PurgeClock) Record(purge *invalidate.Purge) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.now.Load() + 1
	for _, key := range purge.Keys {
		n := keyName(key)
		c.cellOf(n).record(n, now)
	}
	for _, mark := range purge.ReachedMarks() {
		n := markName(mark.String())
		if mark.Shared() {
			c.exempt(n, purge.Spared, now)
		}
		c.cellOf(n).record(n, now)
	}
	if purge.All {
		c.all.Store(now)
	}
	c.now.Store(now)
}

// exempt notes that the purge at the time now spares some carriers of a mark. It must run before that purge is recorded
// in the mark's cell.
func (c *PurgeClock) exempt(mark name, spared []string, now uint64) {
	for _, carrier := range spared {
		carried := carriedMark{mark, markName(carrier)}
		after := c.lastPurgeFor(carried)
		if c.exemptions == nil || len(c.exemptions) >= maxExemptions {
			c.olderExemptions = c.exemptions
			c.exemptions = map[carriedMark]exemption{}
		}
		c.exemptions[carried] = exemption{after: after, through: now}
	}
}

// lastPurgeFor is lastPurge for one carrier, without the purges that spared it. The caller holds the lock.
func (c *PurgeClock) lastPurgeFor(carried carriedMark) uint64 {
	last := c.cellOf(carried.mark).lastPurge(carried.mark)
	spared, found := c.exemptions[carried]
	if !found {
		spared = c.olderExemptions[carried]
	}
	if spared.through >= last {
		return spared.after
	}
	return last
}

// Purged reports whether anything watched has been purged since the watch began. It looks at the names only if
// there has been a purge since it last did, so a hit on an entry in many groups is as cheap as any other.
func (c *PurgeClock) Purged(w *Watch) bool {
	now := c.now.Load()
	since := w.since.Load()
	if now <= since {
		return false
	}
	if c.purgedSince(w.names, since) {
		return true
	}
	w.since.Store(now)
	return false
}

func (c *PurgeClock) purgedSince(names Names, since uint64) bool {
	for _, n := range names.plain {
		if c.cellOf(n).lastPurge(n) > since {
			return true
		}
	}
	for _, carried := range names.carried {
		if c.cellOf(carried.mark).lastPurge(carried.mark) > since && !c.sparedSince(carried, since) {
			return true
		}
	}
	return c.all.Load() > since
}

func (c *PurgeClock) sparedSince(carried carriedMark, since uint64) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.lastPurgeFor(carried) <= since
}
