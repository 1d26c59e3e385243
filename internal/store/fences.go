package store

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// Fencer keeps reads away from what a write is about to change. OpenWrite.Fence raises a fence.
type Fencer interface {
	// KnowsFences reports whether this node has heard of each fence that stands. A read must ask it first: a node
	// that is catching up may learn of a fence, and begin to serve, between the read's check and its lookup.
	KnowsFences(now time.Time) bool
	// Fencing is false if no fence stands. It costs one atomic load.
	Fencing() bool
	// Fenced reports whether a standing fence names the key or one of the marks. It does no I/O.
	Fenced(key string, marks ...[]string) bool
	// Standing lists the fences that stand now. The list does not change when one is raised or lifted.
	Standing() []*invalidate.Purge
}

// Fences are the fences that this process knows to stand. Each is the purge that its write is expected to make.
type Fences struct {
	standing atomic.Int64

	mu sync.RWMutex
	// The fences that name each key and each mark, and how many name everything.
	keys  fencesByName
	marks fencesByName
	all   int
	// list has all fences. Reads keep it, so no element is overwritten.
	list []*invalidate.Purge
}

type fencesByName map[string][]*invalidate.Purge

func (f fencesByName) add(names []string, fence *invalidate.Purge) {
	for _, name := range names {
		f[name] = append(f[name], fence)
	}
}

func (f fencesByName) remove(names []string, fence *invalidate.Purge) {
	for _, name := range names {
		at := slices.Index(f[name], fence)
		f[name] = slices.Delete(f[name], at, at+1)
		if len(f[name]) == 0 {
			delete(f, name)
		}
	}
}

// Raise makes a fence stand in this process. It must not change until it is lifted. Lifting again does nothing.
func (f *Fences) Raise(fence *invalidate.Purge) (lift func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.keys == nil {
		f.keys = fencesByName{}
		f.marks = fencesByName{}
	}
	f.keys.add(fence.Keys, fence)
	f.marks.add(invalidate.Spell(fence.ReachedMarks()), fence)
	if fence.All {
		f.all++
	}
	f.list = append(f.list, fence)
	f.standing.Add(1)
	return sync.OnceFunc(func() { f.lift(fence) })
}

func (f *Fences) lift(fence *invalidate.Purge) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.keys.remove(fence.Keys, fence)
	f.marks.remove(invalidate.Spell(fence.ReachedMarks()), fence)
	if fence.All {
		f.all--
	}
	at := slices.Index(f.list, fence)
	f.list = slices.Concat(f.list[:at], f.list[at+1:])
	f.standing.Add(-1)
}

// KnowsFences implements Fencer for a single node, which has raised all fences itself.
func (*Fences) KnowsFences(time.Time) bool { return true }

// Fencing implements Fencer.
func (f *Fences) Fencing() bool { return f.standing.Load() > 0 }

// Standing implements Fencer.
func (f *Fences) Standing() []*invalidate.Purge {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.list
}

// Fenced implements Fencer.
func (f *Fences) Fenced(key string, marks ...[]string) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.all > 0 || len(f.keys[key]) > 0 {
		return true
	}
	for _, list := range marks {
		if slices.ContainsFunc(list, f.namesMark) {
			return true
		}
	}
	return false
}

func (f *Fences) namesMark(carried string) bool {
	mark, carrier := invalidate.ParseMark(carried)
	reaches := func(fence *invalidate.Purge) bool { return !fence.Spares(carrier) }
	return slices.ContainsFunc(f.marks[mark.String()], reaches)
}
