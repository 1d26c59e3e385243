package redistore

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	memoryLease = time.Second
	// clockMargin is what a node gives up of its lease, for clocks that run at different rates.
	clockMargin = 20 * time.Millisecond

	beatInterval  = 250 * time.Millisecond
	retryInterval = 50 * time.Millisecond
	// shortestSettle lets a node that started during the outage, and so is in no register, find Redis too.
	shortestSettle = 2 * beatInterval
	longestSettle  = 3 * time.Second
)

var errFailover = errors.New("redis's history has changed")

// fleet is this node's standing among the others: whether it may trust Redis,
// and whether it may serve from memory. docs/consistency.md has the protocol.
type fleet struct {
	store *Store

	// Deadlines count from origin, on the monotonic clock.
	origin       time.Time
	trustedUntil atomic.Int64
	leaseUntil   atomic.Int64

	clockOffset   atomic.Int64 // Redis's clock less ours
	latest        atomic.Pointer[register]
	confirmations sync.Map // by purge id
	payingJobs    atomic.Bool

	// The rest belongs to run.
	epoch     uint64
	lastBeat  time.Time
	sawOutage bool
	settling  *settling
	listener  *listener
}

// settling is the time after an outage in which another node may still owe a purge.
type settling struct {
	since int64 // Redis's time
	began time.Time
	nodes []string
}

func newFleet(s *Store) *fleet {
	f := &fleet{store: s, origin: time.Now()}
	f.latest.Store(new(register))
	return f
}

// leaseHolds reports whether this node has lately proved that it hears purges.
func (f *fleet) leaseHolds(now time.Time) bool {
	return int64(now.Sub(f.origin)) < f.leaseUntil.Load()
}

// trusted reports whether no purge is known to be missing from Redis.
func (f *fleet) trusted(now time.Time) bool {
	return f.store.conn.Epoch() != 0 && f.store.outbox.Settled() && int64(now.Sub(f.origin)) < f.trustedUntil.Load()
}

// deadline is the end of a lease whose renewal was sent at a time.
func (f *fleet) deadline(sent time.Time) int64 {
	return int64(sent.Sub(f.origin) + memoryLease - clockMargin)
}

func (f *fleet) run(tried func()) {
	conn := f.store.conn
	for failures := 0; ; {
		pause := beatInterval
		if err := f.beat(); err != nil {
			conn.Trip(err)
			f.sawOutage = true
			if failures++; failures > 1 {
				conn.Report.Quiet().Warn("cannot use Redis: requests go to the backend", zap.Error(err))
			}
			pause = min(time.Duration(failures)*retryInterval, beatInterval)
		} else if failures = 0; f.settling != nil {
			pause = retryInterval
		}
		tried()
		select {
		case <-f.store.closed:
			return
		case <-conn.Tripped():
			time.Sleep(retryInterval / 5)
		case <-time.After(pause):
		}
	}
}

// beat checks Redis's history, renews this node's place in the register, and pays what it owes.
func (f *fleet) beat() error {
	s := f.store
	survey, err := s.conn.Survey(s.registerKey())
	if err != nil {
		return err
	}
	if f.epoch != 0 && survey.Epoch != f.epoch {
		// A purge of ours may have gone to the old primary after another node had moved to the new one.
		s.conn.Trip(errFailover)
		s.outbox.AddPurge(&invalidate.Purge{All: true})
	}
	f.epoch = survey.Epoch
	f.listen(survey)

	wasAway := s.conn.Epoch() == 0 || time.Since(f.lastBeat) > memoryLease
	before, sent := f.latest.Load(), time.Now()
	now, err := f.renew(survey.Epoch, sent, !wasAway)
	if err != nil {
		return err
	}
	if wasAway || s.conn.Epoch() == 0 {
		f.trustedUntil.Store(0)
		f.beginSettling(before, now)
		if err := s.conn.Restore(survey); err != nil {
			return err
		}
	}
	if err := f.payOwed(); err != nil {
		return err
	}
	s.releaseOrphans()
	f.lastBeat = sent
	if f.settled(now) {
		f.trustedUntil.Store(f.deadline(sent))
	}
	return nil
}

// renew registers this node. The lease starts only when the message comes back
// to the listener, which has by then applied each purge that Redis ordered before it.
func (f *fleet) renew(epoch uint64, sent time.Time, connected bool) (*register, error) {
	s := f.store
	me, message := member{quiet: s.Clock(s.Oldest()).UnixMilli()}, msgBeat
	if f.listener.alive() && s.memory.on() {
		me.lease, message = memoryLease.Milliseconds(), msgRenewed+" "+strconv.FormatInt(f.deadline(sent), 10)
	} else {
		f.leaseUntil.Store(0)
	}
	if _, jobs := s.outbox.Counts(); connected && s.outbox.Settled() && jobs == 0 {
		// The previous beat's time: this one may reach a frozen Redis long after it was true.
		me.clean = f.latest.Load().now
	}
	call := s.registerCall(epoch, s.channelOf(s.node), message, s.node, me.String())
	if err := s.conn.Probe(call); err != nil {
		return nil, err
	}
	now := readRegister(call)
	f.latest.Store(now)
	// Of the moments at which Redis may have read its clock, take the one nearest to our own.
	redisTime := time.UnixMilli(now.now)
	f.clockOffset.Store(int64(min(max(time.Until(redisTime), 0), redisTime.Add(time.Millisecond).Sub(sent))))
	return now, nil
}

func (f *fleet) payOwed() error {
	owed := f.store.outbox
	if _, jobs := owed.Counts(); jobs > 0 && !f.payingJobs.Swap(true) {
		f.store.running.Go(func() {
			defer f.payingJobs.Store(false)
			owed.PayJobs()
		})
	}
	return owed.PayPurges(f.store.deliver)
}

// beginSettling lists the nodes to hear from: those alive when this one last reached Redis, or since.
func (f *fleet) beginSettling(before, now *register) {
	if f.lastBeat.IsZero() && !f.sawOutage {
		return // an ordinary start
	}
	nodes := slices.Collect(maps.Keys(before.live()))
	for node, m := range now.members {
		if before.left(m.seen, memoryLease) > 0 {
			nodes = append(nodes, node)
		}
	}
	if f.settling != nil {
		nodes = append(nodes, f.settling.nodes...)
	}
	slices.Sort(nodes)
	f.settling = &settling{now.now, time.Now(), slices.Compact(nodes)}
}

func (f *fleet) settled(now *register) bool {
	if f.settling == nil {
		return true
	}
	mayOwe := func(node string) bool { return node != f.store.node && now.members[node].clean < f.settling.since }
	nodes, waited := slices.AppendSeq(slices.Clone(f.settling.nodes), maps.Keys(now.live())), time.Since(f.settling.began)
	if waited < shortestSettle || waited < longestSettle && slices.ContainsFunc(nodes, mayOwe) {
		return false
	}
	f.settling = nil
	f.store.conn.Report.Quiet().Info("Redis is back: the cache is in use again")
	return true
}

// leave pays what it can, stops serving, and then tells the writers not to wait for this node.
func (f *fleet) leave() {
	s := f.store
	if f.epoch == 0 {
		return
	}
	f.listener.stop()
	f.trustedUntil.Store(0)
	_ = s.outbox.PayPurges(s.deliver) // what is left is returned by Close
	s.outbox.PayJobs()
	calls := []*redisconn.Call{redisconn.Command("hdel", s.registerKey(), s.node)}
	for node := range f.latest.Load().live() {
		calls = append(calls, redisconn.Command("publish", s.channelOf(node), msgLeft+" "+s.node))
	}
	_ = s.conn.Run(calls...) // else the lease runs out
}

// AwaitWrites implements store.Store.
func (s *Store) AwaitWrites(ctx context.Context) error {
	asked := s.Clock(time.Now()).UnixMilli()
	return store.Until(ctx, func() bool {
		r := s.fleet.latest.Load()
		return r.now > asked && !slices.ContainsFunc(slices.Collect(maps.Values(r.live())), func(m member) bool { return m.quiet < asked })
	})
}
