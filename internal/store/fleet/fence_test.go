package fleet_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

var keyK = &invalidate.Purge{Keys: []string{"k"}}

// wantKeptAway reads as a request does: it finds the key fenced, or else the cache closed.
func wantKeptAway(t *testing.T, n storetest.Node, slot *store.Slot) {
	t.Helper()
	if !n.KnowsFences(time.Now()) || n.Fencing() && n.Fenced(slot.Key, slot.Marks) {
		return
	}
	t.Errorf("%s is read past its fence", slot.Key)
}

func awaitFencing(t *testing.T, n storetest.Node, want bool) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint("fencing is ", want), func() bool { return n.Fencing() == want })
}

func TestAFenceStandsOnEachNodeUntilItIsLifted(t *testing.T) {
	for mode, start := range map[redisconn.Mode]func(*testing.T) string{
		redisconn.Standalone: func(t *testing.T) string { return rig.StartRedis(t).URL() },
		redisconn.Sentinel:   func(t *testing.T) string { return rig.StartSentinel(t).URL() },
		redisconn.Cluster:    func(t *testing.T) string { return rig.StartCluster(t).URL() },
	} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			address := redisconn.Address{Mode: mode, URL: start(t)}
			writer := storetest.StartNodeAt(t, address)
			reader := storetest.StartNodeAt(t, address)
			withoutMemory := storetest.StartNodeAt(t, address)
			withoutMemory.Configure(0, rig.Patience)
			slot := slotOf("k", "")
			reader.Fill(t, slot, entryOf("old"))
			reader.Warm(t, slot)

			liftFirst := writer.Fence(keyK)
			for _, n := range []storetest.Node{writer, reader, withoutMemory} {
				wantKeptAway(t, n, slot)
				rig.WantEqual(t, "another key is fenced", n.Fenced("other"), false)
			}
			liftSecond := reader.Fence(keyK)
			liftFirst()
			newcomer := storetest.StartNodeAt(t, address)
			nodes := []storetest.Node{writer, reader, withoutMemory, newcomer}
			for _, n := range nodes {
				wantKeptAway(t, n, slot)
			}

			liftSecond()
			for _, n := range nodes {
				awaitFencing(t, n, false)
				n.Want(t, slot, "old")
			}
		})
	}
}

func TestANodeThatHearsNothingMissesNoFence(t *testing.T) {
	cutOff, link, redis := startBehindLink(t)
	deaf := storetest.StartDeaf(t, redis)
	writer := storetest.StartNode(t, redis.URL())
	slot := slotOf("k", "")
	cutOff.Fill(t, slot, entryOf("old"))
	cutOff.Warm(t, slot)

	link.Stall()
	lift := writer.Fence(keyK)
	wantKeptAway(t, cutOff, slot)
	wantKeptAway(t, deaf, slot)
	link.Restore()
	cutOff.AwaitState(t, "ok")
	wantKeptAway(t, cutOff, slot)

	lift()
	awaitFencing(t, cutOff, false)
	awaitFencing(t, deaf, false)
}

func TestAFenceOutlivesItsNodeAndIsThenPurged(t *testing.T) {
	writer, link, redis := startBehindLink(t)
	reader := storetest.StartNode(t, redis.URL())
	slot := slotOf("k", "", "route:r")
	reader.Fill(t, slot, entryOf("old"))
	reader.Warm(t, slot)
	lastAlive := time.Now()
	awaitBeats(t, redis, writer)

	writer.Fence(&invalidate.Purge{Marks: invalidate.RouteMarks("r")})
	link.Cut()
	awaitFencing(t, reader, true)
	awaitFencing(t, reader, false)
	if stood := time.Since(lastAlive); stood < 10*time.Second {
		t.Errorf("the fence stood for %s", stood)
	}
	reader.Want(t, slot, "")
	rig.WantEqual(t, "keys of fences", len(redis.Keys(t, fencesKey)), 0)
}

func TestAFenceOutlivesAllNodes(t *testing.T) {
	first, redis := storetest.StartWithRedis(t)
	fenced := slotOf("k", "")
	other := slotOf("other", "")
	first.Fill(t, fenced, entryOf("old"))
	first.Fill(t, other, entryOf("old"))
	first.Fence(keyK)
	first.Close()

	// As Redis has it a minute later.
	for _, fence := range redis.Client.HGetAll(t.Context(), fencesKey).Val() {
		redis.Do(t, "DEL", fencesKey, registerKey)
		redis.Do(t, "HSET", fencesKey, fmt.Sprint("GONE:1:", redisNow(t, redis).Add(-time.Minute).UnixMilli()), fence)
	}
	next := storetest.StartNode(t, redis.URL())
	awaitFencing(t, next, false)
	next.Want(t, fenced, "")
	next.Want(t, other, "old")
}

func TestAFenceThatRedisLacksIsRaisedAgain(t *testing.T) {
	writer, link, redis := startBehindLink(t)
	reader := storetest.StartNode(t, redis.URL())
	link.Cut()
	writer.AwaitState(t, "down")
	defer writer.Fence(keyK)()
	link.Restore()
	awaitFencing(t, reader, true)

	redis.Do(t, "FLUSHALL")
	rig.Eventually(t, "Redis has the fence again", func() bool { return len(redis.Keys(t, fencesKey)) == 1 })
}

func TestAFenceStandsWhileItsPurgeIsOwed(t *testing.T) {
	writer, link, redis := startBehindLink(t)
	reader := storetest.StartNode(t, redis.URL())
	slot := slotOf("k", "")
	reader.Fill(t, slot, entryOf("old"))
	lift := writer.Fence(keyK)
	link.Cut()
	wantError(t, writer.Purge(keyK), store.ErrOwed)
	lift()
	rig.WantEqual(t, "the writer is fencing", writer.Fencing(), false)
	wantKeptAway(t, reader, slot)

	link.Restore()
	awaitFencing(t, reader, false)
	reader.Want(t, slot, "")
}

func TestALargeFenceIsWidenedForOtherNodes(t *testing.T) {
	writer, redis := storetest.StartWithRedis(t)
	reader := storetest.StartNode(t, redis.URL())
	defer writer.Fence(usersPurge(t, 5000))()
	awaitFencing(t, reader, true)
	rig.WantEqual(t, "the route is fenced", reader.Fenced("user:me", []string{"route:users"}), true)
	rig.WantEqual(t, "another is fenced", reader.Fenced("news", []string{"route:news"}), false)
}

func TestAnotherNodesLongWriteHoldsUpOnlyWaitsForItsEntries(t *testing.T) {
	writer, redis := storetest.StartWithRedis(t)
	waiter := storetest.StartNode(t, redis.URL())
	write := writer.BeginWrite("")
	write.Expect(keyK)
	awaitBeats(t, redis, writer)
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	own := make(chan error, 1)
	go func() { own <- waiter.AwaitWritesTo(ctx, "k") }()

	rig.Must(t, waiter.AwaitWritesTo(ctx, "other"))
	awaitBeats(t, redis, waiter)
	rig.WantEqual(t, "waits for its own entry that have ended", len(own), 0)
	write.End()
	rig.Must(t, <-own)
}
