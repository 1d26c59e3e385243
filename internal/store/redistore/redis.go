// Package redistore keeps entries in Redis, with copies in this process's memory.
package redistore

import (
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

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

	memory  *memory
	hints   hints
	fills   store.Fills
	fleet   *fleet.Fleet
	sweeps  chan sweep
	lookups lookupGroup
	orphans chan *redisconn.Call

	makeRootRead, makeMarkRead func(string) *redisconn.Call

	start, stop sync.Once
	closed      chan struct{}
	running     sync.WaitGroup
}

// New makes a store on a connection, which it then owns. It dials in Configure.
func New(conn *redisconn.Conn) *Store {
	s := &Store{
		conn:    conn,
		memory:  newMemory(),
		sweeps:  make(chan sweep, maxWaitingSweeps),
		orphans: make(chan *redisconn.Call, maxOrphans),
		closed:  make(chan struct{}),
	}
	s.fleet = fleet.New(conn, fleetCache{s}, &s.Writes)
	s.lookups.running = map[question]*sharedLookup{}
	s.makeRootRead = func(string) *redisconn.Call { return s.readRoot(markFloor) }
	s.makeMarkRead = func(mark string) *redisconn.Call { return s.readMark(mark, markFloor) }
	return s
}

// Conn is the store's connection, for sessions and events.
func (s *Store) Conn() *redisconn.Conn { return s.conn }

// Configure implements store.Store. The first call gives Redis a moment to answer,
// so that the first request does not bypass; Caddy starts without it all the same.
func (s *Store) Configure(memoryBytes int64, timeout time.Duration) {
	s.conn.SetTimeout(timeout)
	s.memory.setLimit(memoryBytes)
	s.start.Do(func() {
		s.running.Go(s.sweepInBackground)
		s.fleet.Join()
	})
}

// Close implements store.Store.
func (s *Store) Close() (undelivered []*invalidate.Purge) {
	s.stop.Do(func() {
		close(s.closed)
		s.running.Wait()
		undelivered = s.fleet.Leave()
		_ = s.conn.Close()
		s.memory.copies.StopAllGoroutines()
	})
	return undelivered
}

// newID is unique in the fleet.
func (s *Store) newID() string { return s.fleet.NewID() }

func fieldOf(variant keys.Variant) string {
	var space [32]byte
	return string(base64.RawURLEncoding.AppendEncode(append(space[:0], '~'), variant[:]))
}

// Peek implements store.Store.
func (s *Store) Peek(_ string, variant keys.Variant, now time.Time) *store.Entry {
	if !s.fleet.MayServeCopies(now) {
		return nil
	}
	return s.memory.get(variant, now)
}

// Inspect implements store.Store. It shows what Redis holds, which may include
// variants that a wide purge has voided and not yet freed.
func (s *Store) Inspect(key string) (contents store.Contents, _ error) {
	all := redisconn.Command("hgetall", s.conn.Prefix+key)
	if err := s.conn.Run(all); redis.HasErrorPrefix(err, "WRONGTYPE") {
		return contents, store.ErrForeign
	} else if err != nil {
		return contents, fmt.Errorf("reading the key: %w", err)
	}
	pairs, _ := all.StringSlice()
	now := time.Now()
	for i := 0; i+1 < len(pairs); i += 2 {
		if !strings.HasPrefix(pairs[i], "~") {
			return store.Contents{}, store.ErrForeign
		}
		if strings.HasPrefix(pairs[i], "~~") {
			contents.Fills++
		} else if entry, _, err := decode([]byte(pairs[i+1])); err == nil {
			entry.Stored = now.Add(-s.Clock(now).Sub(time.UnixMilli(int64(entry.Stamp))))
			contents.Entries = append(contents.Entries, entry)
		}
	}
	return contents, nil
}

// Claim implements store.Store.
func (s *Store) Claim(name string, keep time.Duration) bool {
	call := redisconn.Script(claimScript, []string{s.conn.Own("claim:" + name)}, s.fleet.Node(), max(keep.Milliseconds(), 1))
	return s.conn.Run(call) == nil && call.Val() == int64(1)
}

// Status implements store.Store.
func (s *Store) Status() store.Status {
	now := time.Now()
	status := store.Status{
		Store: "redis", State: "ok", Node: s.fleet.Node(), Nodes: s.fleet.Nodes(),
		MemoryServing: s.memory.on() && s.fleet.MayServeCopies(now),
		MemoryBytes:   int64(s.memory.copies.WeightedSize()), MemoryLimit: s.memory.limit.Load(),
	}
	status.OwedPurges, status.OwedJobs = s.Outbox().Counts()
	if s.conn.Epoch() == 0 {
		status.State = "down"
	} else if !s.fleet.Trusted(now) {
		status.State = "recovering"
	}
	return status
}
