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
	// memoryPermit is for how long after a heartbeat a node may use the cache, in Redis and in its memory.
	memoryPermit = time.Second
	// clockMargin is what a node gives up of its permit, for clocks that run at different rates.
	clockMargin = 20 * time.Millisecond
)

// Cache is what the fleet needs of this node's store.
type Cache interface {
	// Erase applies a purge to Redis and, only if that succeeds, sends announce after it. sweep frees the entries.
	Erase(purge *invalidate.Purge, announce *redisconn.Call) (sweep func(), err error)
	// EndCredentials voids in Redis the entries of sets of credentials, and returns the keys of those that had any.
	// told is called once all nodes have dropped their copies.
	EndCredentials(keys []string) (filled []string, told func(), err error)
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
	config atomic.Pointer[adoption]

	// Deadlines count from origin, on the monotonic clock.
	origin       time.Time
	trustedUntil atomic.Int64
	permitUntil  atomic.Int64

	clockOffset    atomic.Int64             // Redis's clock less ours
	latest         atomic.Pointer[register] // as a heartbeat last read it
	awaitingWrites atomic.Int32             // the calls of AwaitWritesTo, for which each heartbeat reads the register
	confirmations  sync.Map                 // the waits for receipts, by the id of their message
	payingJobs     atomic.Bool
	tending        atomic.Bool
	writerLeft     atomic.Bool   // a node that passed writes has stopped, so the routes must be checked again
	history        atomic.Uint64 // the hash of Redis's replication ids, from the latest survey

	saidUntracked sync.Once
	saidHidden    sync.Once

	wake    chan struct{} // asks for a heartbeat now
	closed  chan struct{}
	running sync.WaitGroup

	// The rest belongs to the heartbeat.
	survey    *redisconn.Survey
	epoch     uint64
	joined    bool
	silent    bool // Redis was silent for too long, and settling has not begun yet
	sawOutage bool
	settling  *settling
	listener  *listener
	renewedAt int64  // Redis's time at the latest renewal
	digest    string // of the fleet, when latest was read
	// storedWill is this node's will as Redis has it, and routesChecked the config whose routes it has on record.
	storedWill    string
	routesChecked *adoption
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
		wake:   make(chan struct{}, 1),
		closed: make(chan struct{}),
	}
	f.latest.Store(new(register))
	f.config.Store(new(adoption))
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

// signOff stops serving, delivers what it can, and then tells the writers not to wait for this node.
func (f *Fleet) signOff() {
	f.listener.stop()
	f.trustedUntil.Store(0)
	_ = f.outbox.PayPurges(f.deliver) // Leave returns what is left
	f.outbox.PayJobs()
	f.recordLastRoutes()
	if len(f.writes.OpenWrites()) > 0 {
		return // the write may yet commit, so the others must take this node for one that has died
	}
	var calls []*redisconn.Call
	if f.outbox.OwesNoPurge() {
		calls = append(calls, redisconn.Command("hdel", f.willsKey(), f.node))
	}
	calls = append(calls, redisconn.Command("hdel", f.registerKey(), f.node, "digest"))
	goodbye := msgLeft + " " + f.node
	if f.writes.EverBegun() || f.config.Load().ReadsEvents {
		goodbye += " " + leftAsWriter
	}
	for node := range f.latest.Load().live() {
		calls = append(calls, redisconn.Command("publish", f.channelOf(node), goodbye))
	}
	_ = f.conn.Send(redisconn.Control(calls...)) // if this fails, the others take this node for one that has died
}

// Node is this node's id.
func (f *Fleet) Node() string { return f.node }

// Nodes counts the nodes that are alive, this one included.
func (f *Fleet) Nodes() int { return len(f.latest.Load().live()) }

// NewID returns an id that is unique in the fleet.
func (f *Fleet) NewID() string {
	var space [32]byte
	id := append(space[:0], f.node...)
	return string(strconv.AppendUint(id, f.serial.Add(1), 36))
}

// Outbox holds what this node could not bring to Redis yet.
func (f *Fleet) Outbox() *outbox.Outbox { return f.outbox }

// Clock turns this node's time into Redis's.
func (f *Fleet) Clock(now time.Time) time.Time { return now.Add(time.Duration(f.clockOffset.Load())) }

// Trusted reports whether this node may use the cache: Redis is up,
// the node owes no purge, and a recent heartbeat has told it of all fences.
func (f *Fleet) Trusted(now time.Time) bool {
	return f.conn.Epoch() != 0 && f.outbox.OwesNoPurge() && f.elapsed(now) < f.trustedUntil.Load()
}

// MayServeCopies reports whether the memory tier may serve. If so, it has applied each purge whose Purge has returned.
func (f *Fleet) MayServeCopies(now time.Time) bool { return f.permitHolds(now) && f.Trusted(now) }

// permitHolds reports whether this node has lately proved that it hears purges.
func (f *Fleet) permitHolds(now time.Time) bool {
	return f.elapsed(now) < f.permitUntil.Load()
}

// elapsed converts a time to nanoseconds since origin, as the deadlines are kept.
func (f *Fleet) elapsed(now time.Time) int64 { return int64(now.Sub(f.origin)) }

// deadline is the end of a permit whose renewal was sent at a time.
func (f *Fleet) deadline(sent time.Time) int64 {
	return f.elapsed(sent.Add(memoryPermit - clockMargin))
}
