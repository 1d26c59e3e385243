package store

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// Fencer keeps reads away from what a write is about to change. A read asks Fenced before it looks an entry up,
// again with the groups of the entry that it found, and before it stores one.
type Fencer interface {
	// Fence returns once Fenced is true, on every node that uses the cache, for all that scope names. With Redis
	// away it returns at once. The caller purges, if the write calls for it, and then lifts; lifting again does nothing.
	Fence(scope *invalidate.Purge) (lift func())
	// Fencing is false if no fence stands. It costs one atomic load.
	Fencing(now time.Time) bool
	// Fenced reports whether a standing fence names the key or one of the marks. It does no I/O.
	Fenced(key string, marks ...[]string) bool
}

// Fences are those that this process knows to stand. On their own they are the Fencer of a single node.
type Fences struct {
	standing atomic.Int64

	mu sync.RWMutex
	// How many fences name each key, each mark, and everything.
	keys  counts
	marks counts
	all   int
}

type counts map[string]int

func (c counts) add(names []string, change int) {
	for _, name := range names {
		c[name] += change
		if c[name] == 0 {
			delete(c, name)
		}
	}
}

// Fence implements Fencer.
func (f *Fences) Fence(scope *invalidate.Purge) (lift func()) {
	if scope.Size() == 0 {
		return func() {}
	}
	return f.Raise(scope.Notice())
}

// Raise is Fence for a scope as it travels between nodes.
func (f *Fences) Raise(scope *invalidate.Notice) (lift func()) {
	f.count(scope, 1)
	return sync.OnceFunc(func() { f.count(scope, -1) })
}

func (f *Fences) count(scope *invalidate.Notice, change int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.keys == nil {
		f.keys = counts{}
		f.marks = counts{}
	}
	f.keys.add(scope.Keys, change)
	f.marks.add(scope.Marks, change)
	if scope.All {
		f.all += change
	}
	f.standing.Add(int64(change))
}

// Fencing implements Fencer.
func (f *Fences) Fencing(time.Time) bool { return f.standing.Load() > 0 }

// Fenced implements Fencer.
func (f *Fences) Fenced(key string, marks ...[]string) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.all > 0 || f.keys[key] > 0 {
		return true
	}
	for _, list := range marks {
		for _, mark := range list {
			if f.marks[mark] > 0 {
				return true
			}
		}
	}
	return false
}
