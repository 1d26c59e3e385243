package store

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// LongestFence is how long one write keeps reads from the cache.
const LongestFence = 30 * time.Second

// Fencer keeps reads away from what a write is about to change. A read asks Fenced before it looks an entry up,
// again with the groups of the entry that it found, and before it stores one.
type Fencer interface {
	// Fence returns once Fenced is true, on every node that uses the cache, for all that scope names.
	// With Redis away it returns at once. The caller purges, if the write calls for it, and then lifts.
	// Lifting again does nothing.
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
	// The scopes that name each key and each mark, and how many name everything.
	keys  scopesByName
	marks scopesByName
	all   int
}

type scopesByName map[string][]*invalidate.Notice

func (s scopesByName) add(names []string, scope *invalidate.Notice) {
	for _, name := range names {
		s[name] = append(s[name], scope)
	}
}

func (s scopesByName) remove(names []string, scope *invalidate.Notice) {
	for _, name := range names {
		at := slices.Index(s[name], scope)
		s[name] = slices.Delete(s[name], at, at+1)
		if len(s[name]) == 0 {
			delete(s, name)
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

// Raise is Fence for a scope as it travels between nodes. The scope must not change until it is lifted.
func (f *Fences) Raise(scope *invalidate.Notice) (lift func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.keys == nil {
		f.keys = scopesByName{}
		f.marks = scopesByName{}
	}
	f.keys.add(scope.Keys, scope)
	f.marks.add(scope.Marks, scope)
	if scope.All {
		f.all++
	}
	f.standing.Add(1)
	return sync.OnceFunc(func() { f.lift(scope) })
}

func (f *Fences) lift(scope *invalidate.Notice) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.keys.remove(scope.Keys, scope)
	f.marks.remove(scope.Marks, scope)
	if scope.All {
		f.all--
	}
	f.standing.Add(-1)
}

// Fencing implements Fencer.
func (f *Fences) Fencing(time.Time) bool { return f.standing.Load() > 0 }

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
	mark, carrier := SplitMark(carried)
	for _, scope := range f.marks[mark] {
		if carrier == "" || !slices.Contains(scope.Spared, carrier) {
			return true
		}
	}
	return false
}
