package redistore

import (
	"context"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

const (
	firstPoll = 4 * time.Millisecond
	lastPoll  = 50 * time.Millisecond
)

// Await implements store.Store. One poll of Redis serves all of this node's waiters.
func (s *Store) Await(ctx context.Context, slot *store.Slot, id string) store.FillEnd {
	followed, mustWatch := s.fills.Follow(id, slot, s.ageOf(id))
	if mustWatch && !s.tasks.Go(func() { s.watch(followed, slot, id) }) {
		s.fills.End(id, store.Finished)
	}
	return followed.Wait(ctx)
}

// watch polls the lease of another node's fill, and wakes this node's waiters once the lease is gone.
func (s *Store) watch(followed *store.Fill, slot *store.Slot, id string) {
	// The lookup has just seen the lease, and a live leader renews it long before it runs out. So a lease that is
	// gone at the first poll belongs to a fill that has ended, and not to a node that has died.
	runsOut := time.Now().Add(fillLease - fillRenewal)
	for pause := firstPoll; ; pause = min(2*pause, lastPoll) {
		select {
		case <-followed.Done():
			return
		case <-s.tasks.Context().Done():
			s.fills.End(id, store.Finished)
			return
		case <-time.After(pause):
		}
		asked := time.Now()
		call := s.leaseCall(slot, id, leaseAsk)
		if s.read(0, call, nil) != nil {
			s.fills.End(id, store.Finished)
			return
		}
		switch left, _ := call.Int64(); {
		case left > 0:
			runsOut = asked.Add(time.Duration(left) * time.Millisecond)
		case left < 0 && time.Now().Before(runsOut):
			s.fills.End(id, store.Finished)
			return
		default: // the lease has run out, so its node is dead
			s.fills.End(id, store.Voided)
			return
		}
	}
}

// elect implements store.Fills.Elect. Without an answer from Redis, nobody wins this term.
func (s *Store) elect(id string, term time.Duration) (retryIn time.Duration) {
	// Each election has a new holder, or the node that won the last term would extend it and win again.
	retryIn, err := s.conn.Claim(s.conn.Own("claim:overdue:"+id), s.fleet.NewID(), term)
	if err != nil {
		return term
	}
	return retryIn
}
