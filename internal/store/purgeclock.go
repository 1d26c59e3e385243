package store

import (
	"hash/maphash"
	"sync/atomic"
)

const (
	keyCells  = 1 << 17
	markCells = 1 << 17
)

var cellSeed = maphash.MakeSeed()

// PurgeClock records when each key and mark was last purged, in fixed space and
// with no index of what carries it. Names share cells, so a purge may also
// reach a stranger: it costs a fetch, never a stale answer.
type PurgeClock struct {
	now   atomic.Uint64
	all   atomic.Uint64
	cells [keyCells + markCells]atomic.Uint64
}

// Watch is the cells of one entry, and the clock from before it was read or fetched.
type Watch struct {
	since uint64
	cells []uint32
}

// NewWatch watches the given keys from a time of the clock on.
func NewWatch(since uint64, keys ...string) Watch {
	w := Watch{since: since}
	for _, key := range keys {
		w.cells = append(w.cells, keyCell(key))
	}
	return w
}

func keyCell(key string) uint32 { return uint32(maphash.String(cellSeed, key) % keyCells) }

func markCell(mark string) uint32 {
	return keyCells + uint32(maphash.String(cellSeed, mark)%markCells)
}

// With returns the watch, also on further marks.
func (w Watch) With(marks []string) Watch {
	cells := append(make([]uint32, 0, len(w.cells)+len(marks)), w.cells...)
	for _, mark := range marks {
		cells = append(cells, markCell(mark))
	}
	return Watch{w.since, cells}
}

// Now is the time to give a Watch whose read begins.
func (c *PurgeClock) Now() uint64 { return c.now.Load() }

// Record notes a purge.
func (c *PurgeClock) Record(keys, marks []string, all bool) {
	now := c.now.Add(1)
	for _, key := range keys {
		raise(&c.cells[keyCell(key)], now)
	}
	for _, mark := range marks {
		raise(&c.cells[markCell(mark)], now)
	}
	if all {
		raise(&c.all, now)
	}
}

func raise(cell *atomic.Uint64, to uint64) {
	for old := cell.Load(); old < to && !cell.CompareAndSwap(old, to); {
		old = cell.Load()
	}
}

// Purged reports whether anything watched has been purged since the watch began.
func (c *PurgeClock) Purged(w Watch) bool {
	for _, cell := range w.cells {
		if c.cells[cell].Load() > w.since {
			return true
		}
	}
	return c.all.Load() > w.since
}
