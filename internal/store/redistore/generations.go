package redistore

import (
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

const (
	// A key is busy if a report turned out to be a fill this lately.
	busyFor = time.Second
	// busyGrace is how long a busy key's copies go on serving while a report is checked. Without it, a steady
	// run of fills would keep them in doubt. The copies of any other key stop at once.
	busyGrace = 5 * time.Millisecond

	servesNever   = math.MinInt64
	servesForever = math.MaxInt64
)

// generation is one life of a key's hash, as the copies that were read from it share it. Redis reports a fill as it
// reports a DEL; so a report puts the generation in doubt, until Redis has been asked whether the hash still has it.
type generation struct {
	key string
	// id is empty for a hash that only the first release has written to. Any report ends such a one.
	id string
	// servesUntil counts from generations.origin.
	servesUntil atomic.Int64

	// Guarded by generations.mu.
	copies     int
	confirmed  time.Time
	queued     bool
	queuedEnds int64 // what servesUntil is while the queued report is open
}

// generations has the generation of each key that memory holds a copy of.
type generations struct {
	origin time.Time
	wake   chan struct{}

	mu      sync.Mutex
	byKey   map[string]*generation
	doubted []*generation
}

func newGenerations() *generations {
	return &generations{origin: time.Now(), wake: make(chan struct{}, 1), byKey: map[string]*generation{}}
}

func (gs *generations) serves(g *generation, now time.Time) bool {
	until := g.servesUntil.Load()
	return until == servesForever || int64(now.Sub(gs.origin)) < until
}

// join adds a copy. Of two generations of a key, it ends the one that it knew: if that was the newer, then the other
// has ended too, and the report of that finds it.
func (gs *generations) join(key, id string) *generation {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g := gs.byKey[key]
	if g != nil && g.id != id {
		gs.end(g)
		g = nil
	}
	if g == nil {
		g = &generation{key: key, id: strings.Clone(id)}
		g.servesUntil.Store(servesForever)
		gs.byKey[key] = g
	}
	g.copies++
	return g
}

func (gs *generations) leave(g *generation) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g.copies--
	if g.copies == 0 {
		gs.end(g)
	}
}

func (gs *generations) end(g *generation) {
	g.servesUntil.Store(servesNever)
	if gs.byKey[g.key] == g {
		delete(gs.byKey, g.key)
	}
}

// doubt queues the generations of changed keys for a check.
func (gs *generations) doubt(keys []string) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	for _, key := range keys {
		switch g := gs.byKey[key]; {
		case g == nil || g.queued:
		case g.id == "":
			gs.end(g)
		default:
			gs.queue(g)
		}
	}
}

func (gs *generations) queue(g *generation) {
	g.queued = true
	g.queuedEnds = servesNever
	if time.Since(g.confirmed) < busyFor {
		g.queuedEnds = int64(time.Since(gs.origin) + busyGrace)
	}
	g.servesUntil.Store(min(g.servesUntil.Load(), g.queuedEnds))
	gs.doubted = append(gs.doubted, g)
	select {
	case gs.wake <- struct{}{}:
	default:
	}
}

// takeDoubted begins a check. A report that comes after it needs another.
func (gs *generations) takeDoubted() []*generation {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	doubted := gs.doubted
	gs.doubted = nil
	for _, g := range doubted {
		g.queued = false
	}
	return doubted
}

// settle ends a check with the id that Redis has for the key.
func (gs *generations) settle(g *generation, id string) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if id != g.id || gs.byKey[g.key] != g {
		gs.end(g)
		return
	}
	g.confirmed = time.Now()
	if g.queued {
		g.servesUntil.Store(g.queuedEnds)
	} else {
		g.servesUntil.Store(servesForever)
	}
}

// checkGenerations asks Redis about those in doubt, until the store is closed.
func (s *Store) checkGenerations() {
	for {
		select {
		case <-s.tasks.Context().Done():
			return
		case <-s.memory.generations.wake:
		}
		for step := range slices.Chunk(s.memory.generations.takeDoubted(), callsAtOnce) {
			s.checkStep(step)
		}
	}
}

func (s *Store) checkStep(doubted []*generation) {
	calls := make([]*redisconn.Call, len(doubted))
	for i, g := range doubted {
		calls[i] = redisconn.Command("hget", s.conn.Prefix+g.key, stateField)
	}
	err := s.conn.Run(calls...)
	answered := err == nil || redisconn.Refused(err)
	for i, g := range doubted {
		var state string
		if answered {
			state, _ = calls[i].Text()
		}
		s.memory.generations.settle(g, generationOf(state))
	}
}
