package storetest

import (
	"context"
	"sync"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// Barrier is a context that tells when somebody begins to wait on it.
type Barrier struct {
	context.Context
	Reached func()
}

// Done implements context.Context.
func (b Barrier) Done() <-chan struct{} {
	b.Reached()
	return b.Context.Done()
}

// Follow starts to wait for the fill that holds a slot.
func (n Node) Follow(t testing.TB, slot *store.Slot) <-chan store.FillEnd {
	t.Helper()
	busy := n.Find(t, slot, TTL).Busy
	outcome := make(chan store.FillEnd, 1)
	waiting, reached := context.WithCancel(t.Context())
	var waiter sync.WaitGroup
	t.Cleanup(waiter.Wait)
	waiter.Go(func() {
		defer close(outcome)
		defer reached()
		ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
		defer cancel()
		ended := n.Await(Barrier{ctx, reached}, slot, busy)
		if ctx.Err() == nil {
			outcome <- ended
		}
	})
	<-waiting.Done()
	return outcome
}

// OutcomeOf ends a Follow.
func OutcomeOf(t testing.TB, following <-chan store.FillEnd) store.FillEnd {
	t.Helper()
	outcome, ended := <-following
	if !ended {
		t.Fatal("the waiter was never woken")
	}
	return outcome
}
