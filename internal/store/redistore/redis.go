// Package redistore keeps entries in Redis, with copies in this process's memory.
package redistore

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/outbox"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Store is the store that a fleet of nodes shares.
type Store struct {
	store.Writes
	conn   *redisconn.Conn
	node   string
	serial atomic.Uint64

	memory  *memory
	hints   hints
	fills   store.Fills
	fleet   *fleet
	outbox  *outbox.Outbox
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
	s := &Store{conn: conn, node: rand.Text()[:12], memory: newMemory(), sweeps: make(chan sweep, maxWaitingSweeps), closed: make(chan struct{})}
	s.fleet, s.lookups.running, s.orphans = newFleet(s), map[question]*sharedLookup{}, make(chan *redisconn.Call, maxOrphans)
	s.outbox = outbox.New(conn.Report)
	s.makeRootRead = func(string) *redisconn.Call { return s.readRoot(markFloor) }
	s.makeMarkRead = func(mark string) *redisconn.Call { return s.readMark(mark, markFloor) }
	return s
}

// Conn is the store's connection, for sessions and events.
func (s *Store) Conn() *redisconn.Conn { return s.conn }

// Outbox holds what this node could not bring to Redis yet.
func (s *Store) Outbox() *outbox.Outbox { return s.outbox }

// Configure implements store.Store. The first call gives Redis a moment to answer,
// so that the first request does not bypass; Caddy starts without it all the same.
func (s *Store) Configure(memoryBytes int64, timeout time.Duration) {
	s.conn.SetTimeout(timeout)
	s.memory.setLimit(memoryBytes)
	s.start.Do(func() {
		tried := make(chan struct{})
		s.running.Go(func() { s.fleet.run(sync.OnceFunc(func() { close(tried) })) })
		s.running.Go(s.sweepInBackground)
		select {
		case <-tried:
		case <-time.After(memoryLease):
		}
	})
}

// Close implements store.Store.
func (s *Store) Close() (undelivered []*invalidate.Purge) {
	s.stop.Do(func() {
		close(s.closed)
		s.running.Wait()
		s.fleet.leave()
		undelivered = s.outbox.Abandon()
		_ = s.conn.Close()
		s.memory.copies.StopAllGoroutines()
	})
	return undelivered
}

// newID is unique in the fleet.
func (s *Store) newID() string {
	var space [32]byte
	return string(strconv.AppendUint(append(space[:0], s.node...), s.serial.Add(1), 36))
}

func fieldOf(variant keys.Variant) string {
	var space [32]byte
	return string(base64.RawURLEncoding.AppendEncode(append(space[:0], '~'), variant[:]))
}

// Peek implements store.Store.
func (s *Store) Peek(_ string, variant keys.Variant, now time.Time) *store.Entry {
	if !s.fleet.leaseHolds(now) || !s.fleet.trusted(now) {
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
	call := redisconn.Script(claimScript, []string{s.conn.Own("claim:" + name)}, s.node, max(keep.Milliseconds(), 1))
	return s.conn.Run(call) == nil && call.Val() == int64(1)
}

// Clock implements store.Store: it is Redis's.
func (s *Store) Clock(now time.Time) time.Time {
	return now.Add(time.Duration(s.fleet.clockOffset.Load()))
}

// Status implements store.Store.
func (s *Store) Status() store.Status {
	now := time.Now()
	status := store.Status{
		Store: "redis", State: "ok", Node: s.node, Nodes: len(s.fleet.latest.Load().live()),
		MemoryServing: s.memory.on() && s.fleet.leaseHolds(now) && s.fleet.trusted(now),
		MemoryBytes:   int64(s.memory.copies.WeightedSize()), MemoryLimit: s.memory.limit.Load(),
	}
	status.OwedPurges, status.OwedJobs = s.outbox.Counts()
	if s.conn.Epoch() == 0 {
		status.State = "down"
	} else if !s.fleet.trusted(now) {
		status.State = "recovering"
	}
	return status
}
