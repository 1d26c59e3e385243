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
	following := make(chan store.FillEnd, 1)
	waiting, reached := context.WithCancel(t.Context())
	var waiter sync.WaitGroup
	t.Cleanup(waiter.Wait)
	waiter.Go(func() {
		defer close(following)
		defer reached()
		ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
		defer cancel()
		ended := n.Await(Barrier{ctx, reached}, slot, busy)
		if ctx.Err() == nil {
			following <- ended
		}
	})
	<-waiting.Done()
	return following
}

// FillEndOf waits for the fill that Follow has begun to wait for, and says how it ended.
func FillEndOf(t testing.TB, following <-chan store.FillEnd) store.FillEnd {
	t.Helper()
	end, woken := <-following
	if !woken {
		t.Fatal("the waiter was never woken")
	}
	return end
}
