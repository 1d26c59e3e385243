package redistore

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

const (
	measureInterval = 250 * time.Millisecond
	// mostUnmeasured is the most that a node stores before it asks Redis for its memory again.
	mostUnmeasured = 1 << 20
	// leastFree is the room below the limit that the background work keeps. With less, Redis counts as full.
	leastFree = 64 << 10
	// leastWorthFreeing is what the cache may keep for its hits in a Redis that the application has filled.
	leastWorthFreeing = 1 << 20
	// mostStepsForAFill bounds how long one fill waits while entries are freed for it.
	mostStepsForAFill = 4
	// entryOverhead is about what Redis needs for an entry beside its value: its hash, and its place in marks.
	entryOverhead = 1 << 10
	// freeingShownFor is how long status says that entries were freed.
	freeingShownFor = time.Minute
)

// room keeps the cache below its limit in Redis's memory, so that Redis never has to evict or refuse the
// application's keys because of it. A fill reserves its bytes before it commits.
type room struct {
	// full says that there is no room and none can be made. Lookups then take no lease.
	full atomic.Bool
	// making is held while memory is measured or entries are freed.
	making sync.Mutex

	mu     sync.Mutex
	memory redisconn.Memory
	known  bool // memory has been measured
	// unmeasured is the bytes that were reserved and may be missing from memory.Used.
	unmeasured int64
	// committing is the part of them that has not reached Redis yet.
	committing int64
	lastFreed  time.Time
}

// take reserves bytes if they fit, and otherwise says how many are missing. Each node may use its share of the free
// room. Unless memory was measured just now, it may use only half of that, and no more than mostUnmeasured.
func (r *room) take(size int64, nodes int, justMeasured bool) (missing int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	allowed := r.memory.Free() / int64(max(nodes, 1))
	switch {
	case r.known && r.memory.Limit == 0:
		allowed = r.unmeasured + size
	case !justMeasured:
		allowed = min(allowed/2, mostUnmeasured)
	case r.unmeasured == 0: // or a large fleet could never store a large body
		allowed = r.memory.Free()
	}
	if missing = r.unmeasured + size - allowed; missing > 0 {
		return missing
	}
	r.unmeasured += size
	r.committing += size
	return 0
}

// committed ends a reservation, whether or not Redis has stored the bytes.
func (r *room) committed(size int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.committing -= size
}

// measure asks Redis for its memory. The caller holds making.
func (r *room) measure(conn *redisconn.Conn) (redisconn.Memory, error) {
	r.mu.Lock()
	included := r.unmeasured - r.committing
	r.mu.Unlock()
	memory, err := conn.Memory()
	if err != nil {
		return memory, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.memory = memory
	r.known = true
	r.unmeasured -= included
	return memory, nil
}

func (r *room) noteFreed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastFreed = time.Now()
}

func (r *room) status() *store.RedisMemory {
	r.mu.Lock()
	defer r.mu.Unlock()
	return &store.RedisMemory{
		Used:    r.memory.Used,
		Limit:   r.memory.Limit,
		Full:    r.full.Load(),
		Freeing: time.Since(r.lastFreed) < freeingShownFor,
	}
}

// footprint is about how much Redis's memory grows by a commit. Its allocator rounds a value up by a quarter at most.
func footprint(valueBytes int) int64 { return int64(valueBytes + valueBytes/4 + entryOverhead) }

// reserve finds room for a commit, and frees old entries for it if need be. The caller must call room.committed.
func (s *Store) reserve(size int64) error {
	nodes := s.fleet.Nodes()
	if s.room.take(size, nodes, false) == 0 {
		return nil
	}
	s.room.making.Lock()
	defer s.room.making.Unlock()
	if s.room.take(size, nodes, false) == 0 { // another fill has made room meanwhile
		return nil
	}
	for steps := 0; ; steps++ {
		memory, err := s.room.measure(s.conn)
		if err != nil {
			return err
		}
		missing := s.room.take(size, nodes, true)
		if missing == 0 {
			return nil
		}
		if steps == mostStepsForAFill || !s.freeOldEntries(missing, memory) {
			return store.ErrFull
		}
	}
}

// keepRoom frees entries when the application's own data has grown, until the store is closed.
func (s *Store) keepRoom() {
	for pause := time.Duration(0); background.Sleep(s.tasks.Context(), pause); {
		pause = measureInterval
		if s.checkRoom() {
			pause = time.Millisecond
		}
	}
}

// checkRoom measures memory, frees some entries if it is short, and notes whether Redis is full.
func (s *Store) checkRoom() (freed bool) {
	s.room.making.Lock()
	defer s.room.making.Unlock()
	memory, err := s.room.measure(s.conn)
	if err != nil {
		return false
	}
	missing := leastFree - memory.Free()
	short := memory.Limit != 0 && missing > 0
	// Entries that take a real part of the memory go even if that is not enough, since the application needs it.
	worthFreeing := max(memory.Used/20, leastWorthFreeing)
	freed = short && s.freeOldEntries(min(missing, worthFreeing), memory)
	full := short && !freed
	s.room.full.Store(full)
	if full {
		s.conn.Report.RedisFull.Set(1)
	} else {
		s.conn.Report.RedisFull.Set(0)
	}
	return freed
}
