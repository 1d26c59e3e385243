package local_test

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func TestEntriesAgeByItsClock(t *testing.T) {
	start := time.Now()
	now := start
	n := storetest.StartLocal(t, func() time.Time { return now })
	slot := storetest.SlotOf("k", "")
	n.Fill(t, slot, storetest.EntryOf("v"))
	for _, c := range []struct {
		age    time.Duration
		held   bool
		leased bool
	}{
		{time.Minute - 1, true, false},
		{time.Minute, true, true},
		{storetest.TTL - 1, true, true},
		{storetest.TTL, false, true},
	} {
		now = start.Add(c.age)
		found := n.Find(t, slot, time.Minute)
		if (found.Entry != nil) != c.held || (found.Lease != nil) != c.leased {
			t.Fatalf("%+v: found %+v", c, found)
		}
		if c.held {
			rig.WantEqual(t, "the age", found.Entry.Age(now), c.age)
		}
		if c.leased {
			found.Lease.Release()
		}
	}
}

func TestItStaysWithinItsMemory(t *testing.T) {
	const limit = storetest.Memory
	n := storetest.StartLocal(t, time.Now)
	entry := storetest.EntryOf(strings.Repeat("x", limit/64))
	var slots []*store.Slot
	for i := range 320 {
		slots = append(slots, storetest.SlotOf(strconv.Itoa(i), ""))
		slots = append(slots, storetest.OwnedSlotOf("one key", strconv.Itoa(i), ""))
	}
	for _, slot := range slots {
		n.Fill(t, slot, entry)
	}
	rig.Eventually(t, "the entries fill between half and all of the limit", func() bool {
		var held int64
		for _, slot := range slots {
			held += int64(len(n.Holds(t, slot)))
		}
		status := n.Status()
		return limit/2 < held && held <= status.MemoryBytes && status.MemoryBytes <= limit
	})
	rig.WantEqual(t, "the limit", n.Status().MemoryLimit, limit)
}

func fillOwners(t testing.TB, n storetest.Node, from, to int) {
	for owner := from; owner < to; owner++ {
		slot := storetest.OwnedSlotOf("me", strconv.Itoa(owner), "")
		found, _ := n.Lookup(slot, 0)
		if err := storetest.Commit(found.Lease, slot, storetest.EntryOf(slot.Owner)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOneKeyHoldsAHundredThousandOwners(t *testing.T) {
	const owners = 100_000
	n := storetest.StartLocal(t, time.Now)
	n.Configure(256<<20, 0)
	fillOwners(t, n, 0, owners)
	hits := func() (count int) {
		for owner := range owners {
			slot := storetest.OwnedSlotOf("me", strconv.Itoa(owner), "")
			if entry := n.Copy(slot); entry != nil && string(entry.Body) == slot.Owner {
				count++
			}
		}
		return count
	}
	rig.WantEqual(t, "hits", hits(), owners)
	n.MustPurge(t, invalidate.Purge{Keys: []string{"me"}})
	rig.WantEqual(t, "hits after a purge", hits(), 0)
}

func TestDeadEntriesGiveWayToNewOnes(t *testing.T) {
	const owners = 1000
	now := time.Now()
	n := storetest.StartLocal(t, func() time.Time { return now })
	fillOwners(t, n, 0, owners)
	for round, kill := range []func(){
		func() { now = now.Add(storetest.TTL) },
		func() { n.MustPurge(t, invalidate.Purge{Keys: []string{"me"}}) },
		func() { n.MustPurge(t, invalidate.Purge{All: true}) },
	} {
		kill()
		fillOwners(t, n, (round+1)*owners, (round+2)*owners)
		contents, err := n.Inspect("me")
		rig.Must(t, err)
		rig.WantEqual(t, "owners", len(contents.Entries)+contents.UnlistedOwners, owners)
		rig.Eventually(t, "the dead are freed", func() bool { return n.Status().MemoryBytes < 1200*owners })
	}
}

func TestAnOverdueFillGetsOneMoreLeader(t *testing.T) {
	for _, first := range []string{"hung", "added"} {
		synctest.Test(t, func(t *testing.T) {
			n := storetest.StartLocal(t, time.Now)
			slot := storetest.SlotOf("k", "")
			leases := map[string]store.Lease{"hung": n.Lease(t, slot)}
			start := time.Now()
			rig.WantEqual(t, "the outcome", storetest.FillEndOf(t, n.Follow(t, slot)), store.Overdue)
			rig.WantEqual(t, "the wait", time.Since(start), 5*time.Second)
			leases["added"] = n.Find(t, slot, storetest.TTL).Lease
			waiter := n.Follow(t, slot)

			rig.Must(t, storetest.Commit(leases[first], slot, storetest.EntryOf(first)))
			rig.WantEqual(t, "the outcome", storetest.FillEndOf(t, waiter), store.Finished)
			for _, lease := range leases {
				storetest.WantError(t, storetest.Commit(lease, slot, storetest.EntryOf("late")), store.ErrPurged)
			}
			n.Want(t, slot, first)
		})
	}
}

func BenchmarkFillAmongOwners(b *testing.B) {
	for _, owners := range []int{1, 100_000} {
		n := storetest.StartLocal(b, time.Now)
		n.Configure(256<<20, 0)
		fillOwners(b, n, 0, owners)
		b.Run(strconv.Itoa(owners), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				fillOwners(b, n, i%owners, i%owners+1)
			}
		})
	}
}
