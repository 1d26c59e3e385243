package store

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	// A leader is a request that fetches for a fill. If the newest one has taken overdueAfter, it may hang, so the
	// waiters elect one of themselves to fetch as well.
	overdueAfter = 5 * time.Second
	// longestWait is when a waiter gives up on a fill whose leaders all hang.
	longestWait = 30 * time.Second
)

// Fills are the fetches that this node runs or waits for, by the id of their lease.
type Fills struct {
	// OverdueAfter replaces the usual 5 s in tests.
	OverdueAfter time.Duration
	// Elect asks the fleet whether this node may add a leader to a fill. It returns 0 if so, and no other node may then
	// for the term. Otherwise it returns when to ask again. It is nil on a single node.
	Elect func(id string, term time.Duration) (retryIn time.Duration)

	mu   sync.Mutex
	byID map[string]*Fill
}

// Fill is a fetch in progress, here or on another node, that requests can wait for.
type Fill struct {
	fills *Fills
	id    string
	slot  *Slot
	done  chan struct{}
	end   FillEnd // set before done is closed

	// Guarded by Fills.mu.
	onVoid       []func() // one for each leader on this node
	watched      bool
	nextElection time.Time
	vacancy      bool // this node has won an election, and not yet used it
}

func (f *Fills) term() time.Duration { return cmp.Or(f.OverdueAfter, overdueAfter) }

func (f *Fills) open(id string, slot *Slot, age time.Duration) *Fill {
	if f.byID == nil {
		f.byID = map[string]*Fill{}
	}
	if f.byID[id] == nil {
		f.byID[id] = &Fill{
			fills:        f,
			id:           id,
			slot:         slot,
			done:         make(chan struct{}),
			nextElection: time.Now().Add(f.term() - age),
		}
	}
	return f.byID[id]
}

// Lead registers a leader on this node. onVoid, which must not block, is called if a purge ends the fill.
func (f *Fills) Lead(id string, slot *Slot, onVoid func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	led := f.open(id, slot, 0)
	led.onVoid = append(led.onVoid, onVoid)
}

// Follow returns a fill to wait for. mustWatch is true for the first waiter on another node's fill, who must poll for
// its end and call End. The age is how long the fill has run; it is ignored if this node knows the fill already.
func (f *Fills) Follow(id string, slot *Slot, age time.Duration) (followed *Fill, mustWatch bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	followed = f.open(id, slot, age)
	mustWatch = !followed.watched && len(followed.onVoid) == 0
	followed.watched = true
	return followed, mustWatch
}

// TakeVacancy reports whether the caller may become one more leader of a fill. It is true once for each Overdue.
func (f *Fills) TakeVacancy(id string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	overdue := f.byID[id]
	if overdue == nil || !overdue.vacancy {
		return false
	}
	overdue.vacancy = false
	return true
}

// End wakes the requests that wait for a fill.
func (f *Fills) End(id string, end FillEnd) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if ended := f.byID[id]; ended != nil {
		f.endLocked(ended, end)
	}
}

func (f *Fills) endLocked(ended *Fill, end FillEnd) {
	delete(f.byID, ended.id)
	ended.end = end
	close(ended.done)
}

// Void ends the fills that a purge names, so that nobody waits for an answer that cannot be stored.
func (f *Fills) Void(purge *invalidate.Purge) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, open := range f.byID {
		if !open.slot.isReachedBy(purge) {
			continue
		}
		for _, onVoid := range open.onVoid {
			onVoid()
		}
		f.endLocked(open, Voided)
	}
}

// Done is closed when the fill has ended.
func (f *Fill) Done() <-chan struct{} { return f.done }

// Wait returns when the fill or the context ends, when this waiter is elected to lead, or after 30 s.
func (f *Fill) Wait(ctx context.Context) FillEnd {
	giveUp := time.NewTimer(longestWait)
	defer giveUp.Stop()
	election := time.NewTimer(f.untilElection())
	defer election.Stop()
	for {
		select {
		case <-f.done:
			return f.end
		case <-ctx.Done():
			return Finished
		case <-giveUp.C:
			return Finished
		case <-election.C:
		}
		if f.stand(ctx) && f.win() {
			return Overdue
		}
		election.Reset(f.untilElection())
	}
}

func (f *Fill) untilElection() time.Duration {
	f.fills.mu.Lock()
	defer f.fills.mu.Unlock()
	return time.Until(f.nextElection)
}

// stand lets one waiter on this node, every 5 s, ask to fetch beside a slow fill.
func (f *Fill) stand(ctx context.Context) bool {
	f.fills.mu.Lock()
	defer f.fills.mu.Unlock()
	now := time.Now()
	if now.Before(f.nextElection) || ctx.Err() != nil {
		return false
	}
	f.nextElection = now.Add(f.fills.term())
	return true
}

// win asks the fleet whether this node's candidate may fetch, and reports whether it may.
func (f *Fill) win() bool {
	var retryIn time.Duration
	if f.fills.Elect != nil {
		retryIn = f.fills.Elect(f.id, f.fills.term())
	}
	f.fills.mu.Lock()
	defer f.fills.mu.Unlock()
	if retryIn > 0 {
		f.nextElection = time.Now().Add(retryIn)
		return false
	}
	f.vacancy = true
	return true
}
