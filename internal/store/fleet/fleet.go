// Package fleet is this node's standing among the nodes that share a Redis: whether it may trust Redis, whether it
// may serve from memory, and when a purge has reached them all. docs/consistency.md has the protocol.
package fleet

import (
	"crypto/rand"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/outbox"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	memoryPermit = time.Second
	// clockMargin is what a node gives up of its lease, for clocks that run at different rates.
	clockMargin = 20 * time.Millisecond
)

// Cache is what the fleet needs of this node's store.
type Cache interface {
	// Erase applies a purge to Redis. sweep frees the entries, and is called once the nodes have been told.
	Erase(purge *invalidate.Purge) (sweep func(), err error)
	// Apply applies a purge to what this process holds.
	Apply(purge *invalidate.Purge)
	// KeysChanged voids the memory copies of keys that Redis reports as changed.
	KeysChanged(keys []string)
	// VariantsReplaced voids the memory copies of the variants that a commit has published as replaced.
	VariantsReplaced(fields string)
	// DropCopies voids all memory copies.
	DropCopies()
	// KeepsCopies reports whether the memory tier is on.
	KeepsCopies() bool
	// TrackingRefused says that Redis will not report changed keys.
	TrackingRefused()
	// Reached is called by each heartbeat that reaches Redis.
	Reached()
}

// Fleet is this node's view of all nodes.
type Fleet struct {
	conn   *redisconn.Conn
	cache  Cache
	writes *store.Writes
	outbox *outbox.Outbox
	node   string
	serial atomic.Uint64
	fences *fenceTable

	// Deadlines count from origin, on the monotonic clock.
	origin       time.Time
	trustedUntil atomic.Int64
	leaseUntil   atomic.Int64

	clockOffset   atomic.Int64 // Redis's clock less ours
	latest        atomic.Pointer[register]
	confirmations sync.Map // by purge id
	payingJobs    atomic.Bool
	tending       atomic.Bool
	history       atomic.Uint64 // of the latest survey

	saidUntracked sync.Once
	saidHidden    sync.Once

	closed  chan struct{}
	running sync.WaitGroup

	// The rest belongs to the heartbeat.
	survey    *redisconn.Survey
	epoch     uint64
	joined    bool
	silent    bool // Redis was, and settling has not begun
	sawOutage bool
	settling  *settling
	listener  *listener
}

// New makes a node that has not joined yet.
func New(conn *redisconn.Conn, cache Cache, writes *store.Writes) *Fleet {
	f := &Fleet{
		conn:   conn,
		cache:  cache,
		writes: writes,
		outbox: outbox.New(conn.Report),
		node:   rand.Text()[:12],
		fences: newFenceTable(),
		origin: time.Now(),
		closed: make(chan struct{}),
	}
	f.latest.Store(new(register))
	return f
}

// Join starts the heartbeat. It gives Redis a moment to answer, so that the first request does not bypass.
func (f *Fleet) Join() {
	tried := make(chan struct{})
	f.running.Go(func() { f.run(sync.OnceFunc(func() { close(tried) })) })
	select {
	case <-tried:
	case <-time.After(memoryPermit):
	}
}

// Leave ends all that the node runs, and returns the purges that it could not deliver.
func (f *Fleet) Leave() (undelivered []*invalidate.Purge) {
	close(f.closed)
	f.running.Wait()
	if f.survey != nil {
		f.signOff()
	}
	return f.outbox.Abandon()
}

// signOff stops serving, pays what it can, and then tells the writers not to wait for this node.
func (f *Fleet) signOff() {
	f.listener.stop()
	f.trustedUntil.Store(0)
	_ = f.outbox.PayPurges(f.deliver) // what is left is returned by Leave
	f.outbox.PayJobs()
	if f.fences.hasOwn() {
		return // its write may yet commit, so the others must take this node for one that has died
	}
	calls := []*redisconn.Call{redisconn.Command("hdel", f.registerKey(), f.node)}
	for node := range f.latest.Load().live() {
		calls = append(calls, redisconn.Command("publish", f.channelOf(node), msgLeft+" "+f.node))
	}
	_ = f.conn.Send(redisconn.Control(calls...)) // else the lease runs out
}

// Node is this node's id.
func (f *Fleet) Node() string { return f.node }

// Nodes counts those that are alive.
func (f *Fleet) Nodes() int { return len(f.latest.Load().live()) }

// NewID is unique in the fleet.
func (f *Fleet) NewID() string {
	var space [32]byte
	id := append(space[:0], f.node...)
	return string(strconv.AppendUint(id, f.serial.Add(1), 36))
}

// Outbox holds what this node could not bring to Redis yet.
func (f *Fleet) Outbox() *outbox.Outbox { return f.outbox }

// Clock turns this node's time into Redis's.
func (f *Fleet) Clock(now time.Time) time.Time { return now.Add(time.Duration(f.clockOffset.Load())) }

// Trusted reports whether no purge is known to be missing from Redis.
func (f *Fleet) Trusted(now time.Time) bool {
	return f.conn.Epoch() != 0 && f.outbox.OwesNoPurge() && f.elapsed(now) < f.trustedUntil.Load()
}

// MayServeCopies reports whether the memory tier has heard of each purge that is final.
func (f *Fleet) MayServeCopies(now time.Time) bool { return f.leaseHolds(now) && f.Trusted(now) }

// leaseHolds reports whether this node has lately proved that it hears purges.
func (f *Fleet) leaseHolds(now time.Time) bool {
	return f.elapsed(now) < f.leaseUntil.Load()
}

// elapsed spells a time as the deadlines do.
func (f *Fleet) elapsed(now time.Time) int64 { return int64(now.Sub(f.origin)) }

// deadline is the end of a lease whose renewal was sent at a time.
func (f *Fleet) deadline(sent time.Time) int64 {
	return f.elapsed(sent.Add(memoryPermit - clockMargin))
}
