package store

import (
	"hash/maphash"
	"sync/atomic"
)

const (
	keyCells  = 1 << 17
	markCells = 1 << 17
)

var ledgerSeed = maphash.MakeSeed()

// ledger records when each key and mark was last purged, in fixed space and
// with no index of what carries it. Names share cells, so a purge may also
// reach a stranger: it costs a fetch, never a stale answer.
type ledger struct {
	clock atomic.Uint64
	all   atomic.Uint64
	cells [keyCells + markCells]atomic.Uint64
}

// watch is the cells of one entry, and the clock from before it was read or fetched.
type watch struct {
	since uint64
	cells []uint32
}

func keyCell(key string) uint32 { return uint32(maphash.String(ledgerSeed, key) % keyCells) }

func markCell(mark string) uint32 {
	return keyCells + uint32(maphash.String(ledgerSeed, mark)%markCells)
}

// with returns the watch, also on further marks.
func (w watch) with(marks []string) watch {
	cells := append(make([]uint32, 0, len(w.cells)+len(marks)), w.cells...)
	for _, mark := range marks {
		cells = append(cells, markCell(mark))
	}
	return watch{w.since, cells}
}

func (l *ledger) record(keys, marks []string, all bool) {
	now := l.clock.Add(1)
	for _, key := range keys {
		raise(&l.cells[keyCell(key)], now)
	}
	for _, mark := range marks {
		raise(&l.cells[markCell(mark)], now)
	}
	if all {
		raise(&l.all, now)
	}
}

func raise(cell *atomic.Uint64, to uint64) {
	for old := cell.Load(); old < to && !cell.CompareAndSwap(old, to); {
		old = cell.Load()
	}
}

// purged reports whether anything watched has been purged since the watch began.
func (l *ledger) purged(w watch) bool {
	for _, cell := range w.cells {
		if l.cells[cell].Load() > w.since {
			return true
		}
	}
	return l.all.Load() > w.since
}
