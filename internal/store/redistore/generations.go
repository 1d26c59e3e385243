package redistore

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

// longestDoubt is how long a read waits for a check, before it asks Redis for the entry itself.
const longestDoubt = 10 * time.Millisecond

// generation is one life of a key's hash, from its first fill until it is deleted. All copies that were read from
// the hash share it. Redis reports a fill and a DEL alike, so a report only puts the generation in doubt. The node
// then asks Redis whether the hash still has the same generation, and keeps the copies if it has.
type generation struct {
	key string
	// id is empty for a hash that has no state field. There is then nothing to check, so any report ends it.
	id    string
	ended atomic.Bool
	// doubt is the check for the latest report, or nil once that is done.
	doubt atomic.Pointer[check]

	// Guarded by generations.mu.
	copies int
	queued bool
}

// check is one question to Redis about a generation.
type check struct {
	*generation
	done chan struct{}
}

// generations has the generation of each key that memory holds a copy of.
type generations struct {
	wake chan struct{}

	mu     sync.Mutex
	byKey  map[string]*generation
	checks []*check
}

func newGenerations() *generations {
	return &generations{wake: make(chan struct{}, 1), byKey: map[string]*generation{}}
}

// serves reports whether the copies may be served. It waits for the check of reports that came before
// this call, but not of later ones, so a stream of fills cannot delay it for ever.
func (g *generation) serves() bool {
	if c := g.doubt.Load(); c != nil && !g.ended.Load() {
		select {
		case <-c.done:
		case <-time.After(longestDoubt):
			return false
		}
	}
	return !g.ended.Load()
}

// join counts one more copy of a generation. If the key has another generation here, that one is ended. It may
// have been the newer of the two. Then Redis has reported the end of the older one, and the check ends that as well.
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
		gs.byKey[key] = g
	}
	g.copies++
	return g
}

// has reports whether memory holds a copy that depends on a key.
func (gs *generations) has(key string) bool {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	return gs.byKey[key] != nil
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
	g.ended.Store(true)
	if gs.byKey[g.key] == g {
		delete(gs.byKey, g.key)
	}
}

// endKeys ends the generations of keys, and so voids their copies.
func (gs *generations) endKeys(keys []string) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	for _, key := range keys {
		if g := gs.byKey[key]; g != nil {
			gs.end(g)
		}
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
	c := &check{generation: g, done: make(chan struct{})}
	g.queued = true
	g.doubt.Store(c)
	gs.checks = append(gs.checks, c)
	select {
	case gs.wake <- struct{}{}:
	default:
	}
}

// takeChecks removes the queued checks, to send them. A later report queues a new check.
func (gs *generations) takeChecks() []*check {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	checks := gs.checks
	gs.checks = nil
	for _, c := range checks {
		c.queued = false
	}
	return checks
}

// finish ends a check, given the generation that Redis has for the key.
func (gs *generations) finish(c *check, id string) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if id != c.id {
		gs.end(c.generation)
	}
	c.doubt.CompareAndSwap(c, nil)
	close(c.done)
}

// checkGenerations asks Redis about the generations that are in doubt, until the store is closed.
func (s *Store) checkGenerations() {
	for {
		select {
		case <-s.tasks.Context().Done():
			return
		case <-s.memory.generations.wake:
		}
		for step := range slices.Chunk(s.memory.generations.takeChecks(), callsAtOnce) {
			s.checkStep(step)
		}
	}
}

func (s *Store) checkStep(checks []*check) {
	calls := make([]*redisconn.Call, len(checks))
	for i, c := range checks {
		calls[i] = redisconn.Command("hget", s.conn.Prefix+c.key, stateField)
	}
	err := s.conn.Send(redisconn.Control(calls...))
	answered := err == nil || redisconn.Refused(err)
	for i, c := range checks {
		var state string
		if answered {
			state, _ = calls[i].Text()
		}
		s.memory.generations.finish(c, generationOf(state))
	}
}
