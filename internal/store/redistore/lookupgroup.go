package redistore

import (
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// lookupGroup lets concurrent requests for one variant share a lookup, so that Redis sends the entry only once.
// Requests that arrive during a lookup share the next one. The running one may have been answered before a
// purge that they must see.
type lookupGroup struct {
	mu      sync.Mutex
	running map[question]*sharedLookup
}

type question struct {
	variant keys.Variant
	maxAge  time.Duration
}

type sharedLookup struct {
	ended sync.WaitGroup
	found store.Found // without the lease, which only one request may have
	err   error
	next  *sharedLookup // guarded by lookupGroup.mu
}

func (g *lookupGroup) take(q question, lookup func() (store.Found, error)) (found store.Found, err error) {
	ahead, mine, leads := g.join(q)
	if !leads {
		mine.ended.Wait()
		return mine.found, mine.err
	}
	defer func() { g.end(q, mine, found, err) }()
	if ahead != nil {
		ahead.ended.Wait()
		if ahead.err != nil { // fail with it, or a slow Redis would cost this request two timeouts
			return store.Found{}, ahead.err
		}
	}
	return lookup()
}

func (g *lookupGroup) join(q question) (ahead, mine *sharedLookup, leads bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	ahead = g.running[q]
	if ahead != nil && ahead.next != nil {
		return ahead, ahead.next, false
	}
	mine = new(sharedLookup)
	mine.ended.Add(1)
	if ahead == nil {
		g.running[q] = mine
	} else {
		ahead.next = mine
	}
	return ahead, mine, true
}

func (g *lookupGroup) end(q question, mine *sharedLookup, found store.Found, err error) {
	if lease, ok := found.Lease.(*redisLease); ok {
		found.Lease = nil
		found.Busy = lease.id
	}
	mine.found = found
	mine.err = err
	g.mu.Lock()
	defer g.mu.Unlock()
	if mine.next != nil {
		g.running[q] = mine.next
	} else {
		delete(g.running, q)
	}
	mine.ended.Done()
}
