package redistore_test

import (
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/redistore"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// overdue starts a fill on one node, and lets a waiter on another be elected to lead as well.
func overdue(t *testing.T, a, b storetest.Node, slot *store.Slot) (hung, added store.Lease) {
	t.Helper()
	hung = a.Lease(t, slot)
	rig.WantEqual(t, "the outcome", storetest.FillEndOf(t, b.Follow(t, slot)), store.Overdue)
	added = b.Find(t, slot, ttl).Lease
	if added == nil {
		t.Fatal("the elected waiter got no lease")
	}
	if a.Find(t, slot, ttl).Lease != nil || b.Find(t, slot, ttl).Lease != nil {
		t.Fatal("a third got a lease")
	}
	return hung, added
}

func TestEitherLeaderOfAnOverdueFillMayEndIt(t *testing.T) {
	a, redis := startWithRedis(t)
	b := startNode(t, redis.URL())
	b.Store.(*redistore.Store).SetOverdueAfter(50 * time.Millisecond)

	slot := slotOf("hangs", "")
	hung, added := overdue(t, a, b, slot)
	waiter := a.Follow(t, slot)
	rig.Must(t, commit(added, slot, entryOf("added")))
	storetest.FillEndOf(t, waiter)
	wantError(t, commit(hung, slot, entryOf("late")), store.ErrPurged)
	a.Want(t, slot, "added")

	slot = slotOf("is only slow", "")
	hung, added = overdue(t, a, b, slot)
	rig.Must(t, commit(hung, slot, entryOf("slow")))
	wantError(t, commit(added, slot, entryOf("late")), store.ErrPurged)
	b.Want(t, slot, "slow")

	slot = slotOf("is purged", "")
	hung, added = overdue(t, a, b, slot)
	a.MustPurge(t, invalidate.Purge{Keys: []string{slot.Key}})
	wantError(t, commit(added, slot, entryOf("old")), store.ErrPurged)
	wantError(t, commit(hung, slot, entryOf("old")), store.ErrPurged)
	b.Want(t, slot, "")
}

func TestANodeThatLosesTheElectionWaitsOn(t *testing.T) {
	a, redis := startWithRedis(t)
	b := startNode(t, redis.URL())
	b.Store.(*redistore.Store).SetOverdueAfter(50 * time.Millisecond)
	slot := slotOf("k", "")
	lease := a.Lease(t, slot)
	claim := prefix + "{claim:overdue:" + b.Find(t, slot, ttl).Busy + "}"
	redis.Do(t, "SET", claim, "", "PX", ttl.Milliseconds())

	redis.Do(t, "CONFIG", "RESETSTAT")
	waiter := b.Follow(t, slot)
	rig.Eventually(t, "the node has stood", func() bool { return callsSinceReset(t, redis)["get"] > 0 })
	rig.Must(t, commit(lease, slot, entryOf("v")))
	if storetest.FillEndOf(t, waiter) == store.Overdue {
		t.Error("two nodes were elected for one term")
	}
}

func TestAFillThatEndsBeforeTheFirstPollIsNotVoided(t *testing.T) {
	a, redis := startWithRedis(t)
	b := startNode(t, redis.URL())
	slot := slotOf("k", "")
	lease := a.Lease(t, slot)
	fill := b.Find(t, slot, ttl).Busy
	rig.Must(t, commit(lease, slot, entryOf("v")))
	rig.WantEqual(t, "how it ended", b.Await(t.Context(), slot, fill), store.Finished)
}
