package store

import (
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// turns keep a crowd from each pulling its own copy of one entry out of Redis.
// Those who arrive during a lookup share the next one, never that one: it may
// have been answered before a purge that they must see.
type turns struct {
	mu      sync.Mutex
	running map[question]*turn
}

type question struct {
	variant keys.Variant
	maxAge  time.Duration
}

type turn struct {
	ended sync.WaitGroup
	found Found // for those who share it
	err   error
	next  *turn // guarded by turns.mu
}

func (ts *turns) take(q question, lookup func() (Found, error)) (found Found, err error) {
	ahead, mine, leads := ts.join(q)
	if !leads {
		mine.ended.Wait()
		return mine.found, mine.err
	}
	defer func() { ts.end(q, mine, found, err) }()
	if ahead != nil {
		if ahead.ended.Wait(); ahead.err != nil { // or a slow Redis would cost two timeouts
			return Found{}, ahead.err
		}
	}
	return lookup()
}

func (ts *turns) join(q question) (ahead, mine *turn, leads bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ahead = ts.running[q]; ahead != nil && ahead.next != nil {
		return ahead, ahead.next, false
	}
	mine = new(turn)
	if mine.ended.Add(1); ahead == nil {
		ts.running[q] = mine
	} else {
		ahead.next = mine
	}
	return ahead, mine, true
}

func (ts *turns) end(q question, t *turn, found Found, err error) {
	if lease, ok := found.Lease.(*redisLease); ok {
		found.Lease, found.Busy = nil, lease.id
	}
	t.found, t.err = found, err
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t.next != nil {
		ts.running[q] = t.next
	} else {
		delete(ts.running, q)
	}
	t.ended.Done()
}
