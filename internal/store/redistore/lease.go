package redistore

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

const (
	fillLease   = 2500 * time.Millisecond // so that a dead node is replaced within 3 s
	fillRenewal = 500 * time.Millisecond
	markFloor   = fillLease // a mark outlasts each lease that has read it

	maxOrphans = 1024

	firstPoll = 4 * time.Millisecond
	lastPoll  = 50 * time.Millisecond

	leaseRelease = 0
	leaseAsk     = -1
)

// redisLease is a field in the entry's hash, and the state of the entry's marks before the fetch.
type redisLease struct {
	store *Store
	slot  *store.Slot
	id    string
	epoch uint64
	began marking

	ended   atomic.Bool
	mu      sync.Mutex
	renewal *time.Timer
}

func (s *Store) lead(slot *store.Slot, id string, epoch uint64, began marking) *redisLease {
	l := &redisLease{store: s, slot: slot, id: id, epoch: epoch, began: began}
	l.renewLater()
	s.fills.Lead(id, slot, func() {
		if l.end() {
			go l.giveBack()
		}
	})
	return l
}

func (s *Store) leaseCall(slot *store.Slot, id string, ms int64) *redisconn.Call {
	return redisconn.Script(leaseScript, []string{s.conn.Prefix + slot.Key}, fieldOf(slot.Variant), id, ms)
}

// end reports whether the lease had not ended yet.
func (l *redisLease) end() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewal.Stop()
	return !l.ended.Swap(true)
}

func (l *redisLease) giveBack() {
	if l.store.conn.Run(l.store.leaseCall(l.slot, l.id, leaseRelease)) != nil {
		l.store.releaseLater(l.slot, l.id)
	}
}

// releaseLater leaves a lease that nobody fills to the next heartbeat, or readers would wait until it runs out.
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
		_ = s.conn.Run(calls...) // else they run out
	}
}

func (l *redisLease) abandon(outcome store.Outcome) {
	if l.end() {
		l.giveBack()
		l.store.fills.End(l.id, outcome)
	}
}

func (l *redisLease) Release() { l.abandon(store.Finished) }

func (l *redisLease) renewLater() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended.Load() {
		l.renewal = time.AfterFunc(fillRenewal, l.renew)
	}
}

func (l *redisLease) renew() {
	s := l.store
	call, marks := s.leaseCall(l.slot, l.id, fillLease.Milliseconds()), s.marksOf(l.slot.Marks)
	if s.conn.Read(call, marks) == nil && (call.Val() == int64(-1) || !l.stands(marks)) {
		l.abandon(store.Voided)
	}
	l.renewLater()
}

func (l *redisLease) stands(marks []redisconn.Shared) bool {
	return readMarking(l.store.conn.Epoch(), marks).against(seal{hard: l.began.hard, soft: l.began.soft}) == intact
}

// Commit takes one round trip, and two more if the backend named groups.
func (l *redisLease) Commit(keep time.Duration, writes ...store.Write) error {
	if !l.end() {
		return store.ErrPurged
	}
	err := l.commit(max(keep, time.Millisecond), writes)
	outcome := store.Finished
	if err != nil {
		l.giveBack()
	}
	if err == store.ErrPurged { //nolint:errorlint // never wrapped
		outcome = store.Voided
	}
	l.store.fills.End(l.id, outcome)
	return explain(err)
}

func (l *redisLease) commit(keep time.Duration, writes []store.Write) error {
	s := l.store
	args := []any{fieldOf(l.slot.Variant), l.id, keep.Milliseconds(), l.slot.MaxVariants}
	for _, write := range writes {
		groups, err := l.joinGroups(write.Entry.Groups, keep)
		if err != nil {
			return err
		}
		args = append(args, fieldOf(write.Variant), encode(write.Entry, seal{l.began.hard, l.began.soft, groups}))
	}
	stored := redisconn.Script(commitScript, []string{s.conn.Prefix + l.slot.Key}, args...)
	marks := []redisconn.Shared{{Call: s.readRoot(keep)}}
	calls := []*redisconn.Call{stored, marks[0].Call}
	for _, mark := range l.slot.Marks {
		call := s.joinMark(mark, l.slot.Key, keep)
		marks, calls = append(marks, redisconn.Shared{Call: call}), append(calls, call)
	}
	if err := s.conn.Run(calls...); err != nil {
		return err
	}
	// If a mark has changed, the entry is in Redis but no reader will take it.
	evicted, _ := stored.Int64()
	if evicted < 0 || !l.stands(marks) {
		return store.ErrPurged
	}
	s.conn.Report.EvictedVariants.Add(float64(evicted))
	return nil
}

// joinGroups takes the tokens of groups that were not known before the fetch,
// and then checks the log of group purges. A purge writes the log first and
// the token second, so it is either in the log by now or changes the token later.
func (l *redisLease) joinGroups(groups []string, keep time.Duration) (tokens []token, _ error) {
	if len(groups) == 0 {
		return nil, nil
	}
	s := l.store
	var joins []*redisconn.Call
	check := []any{l.began.groupPlace, maxLoggedGroups}
	for _, group := range groups {
		joins, check = append(joins, s.joinMark(group, l.slot.Key, keep)), append(check, group)
	}
	if err := s.conn.Run(joins...); err != nil {
		return nil, err
	}
	log := s.readRoot(keep, check...)
	if err := s.conn.Run(log); err != nil {
		return nil, err
	}
	if reply, _ := log.Int64Slice(); slices.Contains(reply, -1) {
		return nil, store.ErrPurged
	}
	for _, join := range joins {
		tokens = append(tokens, tokenOf(join))
	}
	return tokens, nil
}

// Await implements store.Store. One poll of Redis serves all of this node's waiters.
func (s *Store) Await(ctx context.Context, slot *store.Slot, id string) store.Outcome {
	followed, first := s.fills.Follow(id, slot)
	if first {
		go func() { s.fills.End(id, s.poll(followed, slot, id)) }()
	}
	return followed.Wait(ctx)
}

func (s *Store) poll(followed *store.Fill, slot *store.Slot, id string) store.Outcome {
	var runsOut time.Time
	for pause := firstPoll; ; pause = min(2*pause, lastPoll) {
		select {
		case <-followed.Done():
			return followed.Wait(context.Background())
		case <-time.After(pause):
		}
		asked, call := time.Now(), s.leaseCall(slot, id, leaseAsk)
		if s.conn.Read(call, nil) != nil {
			return store.Finished
		}
		switch left, _ := call.Int64(); {
		case left > 0:
			runsOut = asked.Add(time.Duration(left) * time.Millisecond)
		case left < 0 && time.Now().Before(runsOut):
			return store.Finished
		default: // its node is dead, or we never saw it alive
			return store.Voided
		}
	}
}
