package redistore

import (
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

const (
	fillLease   = 2500 * time.Millisecond // so that another node takes over from a dead one within 3 s
	fillRenewal = 500 * time.Millisecond
	markFloor   = fillLease // how long a read keeps a mark alive, so that it outlasts the lease

	// maxOrphans bounds the leases that wait for releaseLater.
	maxOrphans = 1024

	// What lua/lease.lua takes in place of a time to renew for.
	leaseRelease = 0
	leaseAsk     = -1
)

// redisLease is one leader's hold on a lease in Redis, with the state of the slot's marks before the fetch.
// An overdue fill has several leaders. Each has its own redisLease, with the same id.
type redisLease struct {
	store *Store
	slot  *store.Slot
	id    string
	began marking
	apart bool // the entries go to the owner's own hash, not to the key's
	head  scriptHead

	ended atomic.Bool
	// firstRenewal starts keepAlive. Most fills end sooner, and so need no goroutine.
	firstRenewal *time.Timer
	renewalsEnd  chan struct{}
}

// newLeaseID is unique in the fleet, and tells each node when the fill began.
func (s *Store) newLeaseID(now time.Time) string {
	return s.fleet.NewID() + "@" + strconv.FormatInt(s.Clock(now).UnixMilli(), 36)
}

// ageOf reads the age of a fill from the id of its lease. It is 0 if the id does not hold a time.
func (s *Store) ageOf(id string) time.Duration {
	_, suffix, _ := strings.Cut(id, "@")
	began, err := strconv.ParseInt(suffix, 36, 64)
	if err != nil {
		return 0
	}
	return max(s.Clock(time.Now()).Sub(time.UnixMilli(began)), 0)
}

func (s *Store) lead(slot *store.Slot, reply *lookupReply, began marking) *redisLease {
	l := &redisLease{
		store: s,
		slot:  slot,
		id:    reply.holder,
		began: began,
		apart: reply.fillApart,
		head:  reply.head,

		renewalsEnd: make(chan struct{}),
	}
	l.firstRenewal = time.AfterFunc(fillRenewal, func() { s.tasks.Go(l.keepAlive) })
	s.fills.Lead(l.id, slot, func() {
		if l.end() {
			l.stopRenewing()
			s.tasks.Go(l.giveBack)
		}
	})
	s.noteRoute(slot)
	return l
}

func (s *Store) leaseCall(slot *store.Slot, id string, ms int64) *redisconn.Call {
	return redisconn.Script(leaseScript, []string{s.conn.Prefix + slot.Key}, fieldOf(slot.Variant), id, ms)
}

// end marks the lease as ended. It reports true to the first caller only.
func (l *redisLease) end() bool { return !l.ended.Swap(true) }

// keepAlive renews the lease while its leader needs it, and gives it back if a purge has voided it.
func (l *redisLease) keepAlive() {
	renewals := time.NewTicker(fillRenewal)
	defer renewals.Stop()
	for l.renew() {
		select {
		case <-renewals.C:
		case <-l.renewalsEnd:
			return
		case <-l.store.tasks.Context().Done():
			return
		}
	}
	if l.end() {
		l.abandon(store.Voided)
	}
}

// stopRenewing is for the one who has ended the lease.
func (l *redisLease) stopRenewing() {
	l.firstRenewal.Stop()
	close(l.renewalsEnd)
}

// renew reports false if Redis shows that the fill is void.
func (l *redisLease) renew() bool {
	s := l.store
	call := s.leaseCall(l.slot, l.id, fillLease.Milliseconds())
	marks := s.marksOf(l.slot)
	return s.read(0, call, marks) != nil || call.Val() != int64(-1) && l.stands(marks)
}

// stands reports whether the marks are as they were before the fetch.
func (l *redisLease) stands(marks []redisconn.Shared) bool {
	now := readMarking(l.store.conn.Epoch(), marks)
	return now.against(l.began.seal()) == intact
}

// Release implements store.Lease.
func (l *redisLease) Release() {
	if l.end() {
		l.stopRenewing()
		l.abandon(store.Finished)
	}
}

func (l *redisLease) abandon(end store.FillEnd) {
	l.giveBack()
	l.store.fills.End(l.id, end)
}

func (l *redisLease) giveBack() {
	if l.store.conn.Send(redisconn.Control(l.store.leaseCall(l.slot, l.id, leaseRelease))) != nil {
		l.store.releaseLater(l.slot, l.id)
	}
}

// releaseLater has the next heartbeat release a lease that no request is filling, as after a lookup that timed out.
// Otherwise readers would wait for it until it runs out.
func (s *Store) releaseLater(slot *store.Slot, id string) {
	select {
	case s.orphans <- s.leaseCall(slot, id, leaseRelease):
	default:
	}
}

func (s *Store) releaseOrphans() {
	var calls []*redisconn.Call
	for range len(s.orphans) {
		calls = append(calls, <-s.orphans)
	}
	if calls != nil {
		_ = s.conn.Send(redisconn.Control(calls...)) // if this fails, the leases run out
	}
}
