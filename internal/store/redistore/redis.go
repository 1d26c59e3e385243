package redistore

import (
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/fleet"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Store is the store that a fleet of nodes shares.
type Store struct {
	store.Writes
	conn *redisconn.Conn

	memory   *memory
	hints    hints
	fills    store.Fills
	fleet    *fleet.Fleet
	groupLog groupLog
	sweeps   chan sweepStep
	room     room
	routes   sync.Map // the codes of those that have missed on this node
	lookups  lookupGroup
	orphans  chan *redisconn.Call

	// These functions are made once, so that a lookup need not allocate them.
	makeRootRead        func(string) *redisconn.Call
	makeMarkRead        func(string) *redisconn.Call
	makeCredentialsRead func(string) *redisconn.Call

	start sync.Once
	stop  sync.Once
	tasks *background.Group
}

// New makes a store on a connection, which it then owns. It dials in Configure.
func New(conn *redisconn.Conn) *Store {
	s := &Store{
		conn:    conn,
		memory:  newMemory(),
		sweeps:  make(chan sweepStep, maxWaitingSweeps),
		orphans: make(chan *redisconn.Call, maxOrphans),
		tasks:   background.NewGroup(conn.Report),
	}
	s.fleet = fleet.New(conn, fleetCache{s}, &s.Writes)
	s.Fence = s.fleet.Fence
	s.fills.Elect = s.elect
	s.lookups.running = map[question]*sharedLookup{}
	s.makeRootRead = func(string) *redisconn.Call { return s.readRoot(markFloor) }
	s.makeMarkRead = func(mark string) *redisconn.Call { return s.readMark(mark, markFloor) }
	s.makeCredentialsRead = s.readCredentials
	return s
}

// Conn is the store's connection, for sessions and events.
func (s *Store) Conn() *redisconn.Conn { return s.conn }

// Configure implements store.Store. The first call waits up to a second for Redis,
// so that the first request does not bypass. Caddy starts even if Redis does not answer.
func (s *Store) Configure(memoryBytes int64, timeout time.Duration) {
	s.conn.SetTimeout(timeout)
	s.memory.setLimit(memoryBytes)
	s.start.Do(func() {
		s.tasks.Go(s.sweepInBackground)
		s.tasks.Go(s.checkGenerations)
		s.fleet.Join()
		s.tasks.Go(s.keepRoom)
	})
}

// Close implements store.Store.
func (s *Store) Close() (undelivered []*invalidate.Purge) {
	s.stop.Do(func() {
		s.tasks.Stop()
		undelivered = s.fleet.Leave()
		_ = s.conn.Close()
		s.memory.copies.StopAllGoroutines()
	})
	return undelivered
}

// Peek implements store.Store.
func (s *Store) Peek(_ string, variant keys.Variant, now time.Time) *store.Entry {
	if !s.fleet.MayServeCopies(now) {
		return nil
	}
	return s.memory.get(variant, now)
}

// read sends a call that a request waits for, together with the reads of its marks. size is the body that it expects.
func (s *Store) read(size int, call *redisconn.Call, marks []redisconn.Shared) error {
	calls := []*redisconn.Call{call}
	return s.conn.Send(redisconn.Request{Kind: redisconn.Read, Size: size, Calls: calls, Shared: marks})
}

// Claim implements store.Store.
func (s *Store) Claim(name string, keep time.Duration) bool {
	left, err := s.conn.Claim(s.conn.Own("claim:"+name), s.fleet.Node(), keep)
	return err == nil && left == 0
}

// Status implements store.Store.
func (s *Store) Status() store.Status {
	now := time.Now()
	status := store.Status{
		Store:         "redis",
		State:         "ok",
		Node:          s.fleet.Node(),
		Nodes:         s.fleet.Nodes(),
		MemoryServing: s.memory.on() && s.fleet.MayServeCopies(now),
		MemoryBytes:   int64(s.memory.copies.WeightedSize()),
		RedisMemory:   s.room.status(),
		MemoryLimit:   s.memory.limit.Load(),
	}
	status.OwedPurges, status.OwedJobs = s.Outbox().Counts()
	if s.conn.Epoch() == 0 {
		status.State = "down"
	} else if !s.fleet.Trusted(now) {
		status.State = "recovering"
	}
	return status
}
