package redistore_test

import (
	"crypto/rand"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const ownersHashes = prefix + "*owner:*"

func TestOwnersDoNotGrowTheKeysHashAndAreFreedByAPurge(t *testing.T) {
	n, redis := startWithRedis(t)
	for _, purge := range []invalidate.Purge{{Keys: []string{"me"}}, {Marks: invalidate.RouteMarks("r")}} {
		for _, owner := range numbered("user", 250) { // more than one step of a sweep
			n.Fill(t, ownedSlotOf("me", owner, "", "route:r"), entryOf("v"))
		}
		rig.WantEqual(t, "fields of the key", redis.Client.HLen(t.Context(), prefix+"me").Val(), 2)
		rig.WantEqual(t, "owners' hashes", len(redis.Keys(t, ownersHashes)), 249)
		n.MustPurge(t, purge)
		rig.Eventually(t, "they are freed", func() bool { return len(redis.Keys(t, ownersHashes)) == 0 })
	}
}

func TestAKeyWithOneOwnerIsOneHash(t *testing.T) {
	n, redis := startWithRedis(t)
	for _, variant := range numbered("page", 3) {
		n.Fill(t, ownedSlotOf("me", "user", variant), entryOf("v"))
	}
	rig.WantSame(t, "keys", redis.Keys(t, "*me*"), []string{prefix + "me"})
}

func TestAnOwnersHashExpiresByItselfAndBeforeItsKey(t *testing.T) {
	n, redis := startWithRedis(t)
	fill := func(owner string, keep time.Duration) {
		slot := ownedSlotOf("me", owner, "")
		rig.Must(t, n.Lease(t, slot).Commit(keep, store.Put{Variant: slot.Variant, Entry: entryOf("v")}))
	}
	fill("first", time.Minute)
	fill("stays", ttl)
	fill("leaves", time.Millisecond)
	fill("first", time.Minute)
	rig.Eventually(t, "one hash is left", func() bool { return len(redis.Keys(t, ownersHashes)) == 1 })
	if left := redis.Client.PTTL(t.Context(), prefix+"me").Val(); left < ttl/2 {
		t.Errorf("the key has %s left", left)
	}
}

func TestADELPurgesEachOwnerForGood(t *testing.T) {
	n, redis := startWithRedis(t)
	n.Configure(0, rig.Patience)
	first := ownedSlotOf("me", "first", "")
	second := ownedSlotOf("me", "second", "")
	n.Fill(t, first, entryOf("old"))
	n.Fill(t, second, entryOf("old"))
	fetching := ownedSlotOf("me", "third", "")
	late := n.Lease(t, fetching)

	redis.Do(t, "DEL", prefix+"me")

	wantError(t, commit(late, fetching, entryOf("old")), store.ErrPurged)
	n.Want(t, second, "")
	n.Fill(t, first, entryOf("new"))
	n.Want(t, second, "")
	n.Fill(t, ownedSlotOf("me", "second", "another page"), entryOf("new"))
	n.Want(t, second, "")
	bodies, _ := n.Bodies(t, "me")
	rig.WantSame(t, "bodies", bodies, []string{"new", "new"})
}

// The first release put all users' variants in the key's hash, which had no state.
func TestAnOwnersVariantIsFoundWhereTheFirstReleasePutIt(t *testing.T) {
	n, redis := startWithRedis(t)
	var slots []*store.Slot
	for _, owner := range numbered("user", 3) {
		slot := ownedSlotOf("me", owner, "")
		unowned := *slot
		unowned.Owner = ""
		n.Fill(t, &unowned, entryOf("old"))
		slots = append(slots, slot)
	}
	redis.Do(t, "HDEL", prefix+"me", "~~")
	n.Fill(t, slots[0], entryOf("new"))
	n.Want(t, slots[0], "new")
	n.Want(t, slots[1], "old")
	bodies, _ := n.Bodies(t, "me")
	rig.WantSame(t, "bodies", bodies, []string{"new", "old", "old"})
}

func TestAFillOfAFullKeyDoesNotListIt(t *testing.T) {
	n, redis := startWithRedis(t)
	for _, variant := range numbered("page", 256) {
		n.Fill(t, slotOf("k", variant), entryOf("v"))
	}
	rig.Eventually(t, "a fill without HKEYS", func() bool { // a heartbeat may call it meanwhile
		fill := func() { n.Fill(t, slotOf("k", rand.Text()), entryOf("v")) }
		return callsDuring(t, redis, fill)["hkeys"] == 0
	})
	bodies, _ := n.Bodies(t, "k")
	rig.WantEqual(t, "variants", len(bodies), 256)
}

func TestTheLeasesOfADeadNodeDoNotPileUp(t *testing.T) {
	n, redis := startWithRedis(t)
	for _, variant := range numbered("~~gone", 5) {
		redis.Do(t, "HSET", prefix+"k", variant, "node 1")
	}
	rig.Eventually(t, "fills have cleared them", func() bool {
		n.Fill(t, slotOf("k", ""), entryOf("v"))
		_, fills := n.Bodies(t, "k")
		return fills == 0
	})
}

func fillOwner(b *testing.B, n storetest.Node, owner int) {
	slot := ownedSlotOf("me", strconv.Itoa(owner), "", "route:r")
	rig.Eventually(b, "the fill is stored", func() bool {
		found, _ := n.Lookup(slot, 0)
		return found.Lease != nil && commit(found.Lease, slot, entryOf("v")) == nil
	})
}

func BenchmarkAmongOwners(b *testing.B) {
	const fillers = 20
	for _, owners := range []int{100, 100_000} {
		b.Run(strconv.Itoa(owners), func(b *testing.B) {
			n := startNode(b, rig.StartRedis(b).URL())
			var filling sync.WaitGroup
			for filler := range fillers {
				filling.Go(func() {
					for owner := filler; owner < owners; owner += fillers {
						fillOwner(b, n, owner)
					}
				})
			}
			filling.Wait()
			b.Run("fill", func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					fillOwner(b, n, i%owners)
				}
			})
			b.Run("lookup", func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					n.Want(b, ownedSlotOf("me", strconv.Itoa(i*7919%owners), "", "route:r"), "v")
				}
			})
		})
	}
}
