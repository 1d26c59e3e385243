package redistore_test

import (
	"strconv"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// wantKept checks that a copy outlives an event. Nothing reads it again, so memory cannot have got it anew.
// A stall of the machine drops all copies, which a second one tells apart from the event's doing.
func wantKept(t *testing.T, n storetest.Node, slot *store.Slot, event func()) {
	t.Helper()
	witness := slotOf("witness", "")
	n.Fill(t, witness, entryOf("v"))
	for {
		n.Warm(t, witness)
		n.Warm(t, slot)
		event()
		var stalled bool
		rig.Eventually(t, "memory still serves "+slot.Key, func() bool {
			stalled = n.Copy(witness) == nil
			return stalled || n.Copy(slot) != nil
		})
		if !stalled {
			return
		}
	}
}

func awaitDropped(t *testing.T, n storetest.Node, slots ...*store.Slot) {
	t.Helper()
	for _, slot := range slots {
		rig.Eventually(t, "memory drops its copy", func() bool { return n.Copy(slot) == nil })
	}
}

// hearFrom returns once each node has heard what Redis has reported so far.
func hearFrom(t *testing.T, n storetest.Node) {
	n.MustPurge(t, invalidate.Purge{Keys: []string{"absent"}})
}

func TestAFillLeavesItsSiblingsInMemory(t *testing.T) {
	a, redis := startWithRedis(t)
	b := startNode(t, redis.URL())
	for _, kept := range []*store.Slot{slotOf("k", "kept"), ownedSlotOf("k", "user", "kept")} {
		a.Fill(t, kept, entryOf("v"))
		wantKept(t, a, kept, func() {
			for i := range 5 {
				a.Fill(t, slotOf("k", strconv.Itoa(i)), entryOf("v"))
				b.Fill(t, slotOf("k", strconv.Itoa(i)), entryOf("again"))
				b.Fill(t, ownedSlotOf("k", strconv.Itoa(i), ""), entryOf("v"))
				b.Lease(t, slotOf("k", "not stored")).Release()
			}
			hearFrom(t, b)
		})
	}
}

func TestAFillLeavesItsSignpostInMemory(t *testing.T) {
	a, redis := startWithRedis(t)
	b := startNode(t, redis.URL())
	base := slotOf("k", "")
	fill := func(language string) {
		slot := slotOf("k", language)
		rig.Must(t, b.Lease(t, slot).Commit(ttl,
			store.Put{Variant: base.Variant, Entry: &store.Entry{Vary: []string{"Accept-Language"}}},
			store.Put{Variant: slot.Variant, Entry: entryOf(language)}))
		hearFrom(t, b)
	}
	fill("en")
	wantKept(t, a, base, func() { fill("de") })
}

func TestASparedCarrierStaysInMemory(t *testing.T) {
	a, redis := startWithRedis(t)
	b := startNode(t, redis.URL())
	slot := slotOf("k", "", "route:*s|r")
	a.Fill(t, slot, entryOf("v"))
	sparing := invalidate.Purge{Marks: invalidate.RouteMarks("*s"), Spared: []string{"r"}}
	wantKept(t, a, slot, func() { b.MustPurge(t, sparing) })
}

func TestAReplacedOrEvictedVariantLeavesEachMemory(t *testing.T) {
	a, redis := startWithRedis(t)
	b := startNode(t, redis.URL())
	slot := slotOf("k", "")
	b.Fill(t, slot, entryOf("old"))
	a.Warm(t, slot)
	b.Warm(t, slot)
	b.Fill(t, slot, entryOf("new"))
	b.Want(t, slot, "new")
	awaitDropped(t, a, slot)

	a.Warm(t, slot)
	evicting := slotOf("k", "another")
	evicting.MaxVariants = 1
	b.Fill(t, evicting, entryOf("v"))
	awaitDropped(t, a, slot)
}

func TestTheEndOfAKeyReachesMemoryAmongFills(t *testing.T) {
	n, redis := startWithRedis(t)
	for name, end := range map[string][]any{
		"DEL":     {"DEL", prefix + "DEL"},
		"SET":     {"SET", prefix + "SET", "theirs"},
		"expiry":  {"PEXPIRE", prefix + "expiry", 1},
		"FLUSHDB": {"FLUSHDB"},
		// One report stands for both, and the hash is there when it is checked.
		"new life": {"EVAL", "redis.call('DEL', KEYS[1]) return redis.call('HSET', KEYS[1], '~~', 'new::0:0:0 9')",
			1, prefix + "new life"},
	} {
		first := ownedSlotOf(name, "first", "")
		second := ownedSlotOf(name, "second", "")
		for _, slot := range []*store.Slot{first, second} {
			n.Fill(t, slot, entryOf("old"))
			n.Warm(t, slot)
		}
		n.Fill(t, ownedSlotOf(name, "third", ""), entryOf("makes the key busy"))
		redis.Do(t, end...)
		awaitDropped(t, n, first, second)
		if found, _ := n.Try(t, second, store.NoLease); found.Entry != nil {
			t.Errorf("after %s, Redis still has the second owner's entry", name)
		}
	}
}

func TestAnEvictionReachesMemory(t *testing.T) {
	n, redis := startWithRedis(t)
	slot := slotOf("k", "")
	n.Fill(t, slot, entryOf("old"))
	n.Warm(t, slot)
	redis.Do(t, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", 1)
	redis.Do(t, "CONFIG", "SET", "maxmemory", 0)
	rig.WantEqual(t, "keys left", len(redis.Keys(t, prefix+"k")), 0)
	rig.Eventually(t, "memory serves, but not that", func() bool {
		return n.Status().MemoryServing && n.Copy(slot) == nil
	})
}

func TestEachShardOfAClusterTellsADELFromAFill(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t)
	n := storetest.StartNodeAt(t, redisconn.Address{Mode: redisconn.Cluster, URL: cluster.URL()})
	for _, key := range numbered("k", 6) {
		slot := ownedSlotOf(key, "second", "")
		n.Fill(t, ownedSlotOf(key, "first", ""), entryOf("v"))
		n.Fill(t, slot, entryOf("v"))
		wantKept(t, n, slot, func() { n.Fill(t, ownedSlotOf(key, "third", ""), entryOf("v")) })
		rig.Must(t, cluster.Client.Del(t.Context(), prefix+key).Err())
		awaitDropped(t, n, slot)
		n.Want(t, slot, "")
	}
}
