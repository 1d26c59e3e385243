package store

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	// overdueAfter is how long a fill's newest leader has, before the waiters elect one more.
	overdueAfter = 5 * time.Second
	// longestWait ends a request's wait if each leader hangs.
	longestWait = 30 * time.Second
)

// Fills are the fetches that this node runs or waits for, by the id of their lease.
type Fills struct {
	// OverdueAfter, if set, stands in for the usual 5 s.
	OverdueAfter time.Duration
	// Elect, if set, asks the other nodes whether this one may add a leader to a fill, and none of them for a term.
	// It returns 0 if so, and otherwise when to ask again.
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

// Follow returns a fill to wait for, and whether the caller must watch it: as the first to wait for another node's.
// The age counts only for a fill that is new to this node.
func (f *Fills) Follow(id string, slot *Slot, age time.Duration) (followed *Fill, mustWatch bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	followed = f.open(id, slot, age)
	mustWatch = !followed.watched && len(followed.onVoid) == 0
	followed.watched = true
	return followed, mustWatch
}

// TakeVacancy reports whether the caller may join a fill as one more leader. It says so once for each Overdue.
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

// End wakes those who wait for a fill.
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

// stand makes the first waiter who asks this node's candidate for the term.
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

// win asks the other nodes.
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
