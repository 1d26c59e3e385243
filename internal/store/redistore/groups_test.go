package redistore_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func TestAHitDoesNotReadTheMarksOfItsGroups(t *testing.T) {
	writer, redis := startWithRedis(t)
	reader := storetest.StartDeaf(t, redis)
	slot := slotOf("k", "")
	writer.Fill(t, slot, entryOf("v", numbered("g", 200)...))
	for _, others := range []int{0, 1, 1200} { // the last takes several pages of the log
		writer.MustPurge(t, invalidate.Purge{Marks: invalidate.GroupMarks(numbered("other", others)...)})
		calls := callsDuring(t, redis, func() { reader.Want(t, slot, "v") })
		if calls["zscore"] > 10 {
			t.Errorf("after purges of %d other groups, a hit read %d marks", others, calls["zscore"])
		}
	}
}

func TestAGroupPurgeIsFinalWhenTheLogHasForgottenIt(t *testing.T) {
	writer, redis := startWithRedis(t)
	purged := slotOf("purged", "")
	kept := slotOf("kept", "")
	writer.Fill(t, purged, entryOf("v", "a", "b"))
	writer.Fill(t, kept, entryOf("v", "a", "c"))
	behind := storetest.StartDeaf(t, redis)
	writer.MustPurge(t, invalidate.Purge{Marks: invalidate.GroupMarks("first")})
	behind.Want(t, purged, "v")

	writer.MustPurge(t, invalidate.Purge{Marks: invalidate.GroupMarks("b")})
	writer.MustPurge(t, invalidate.Purge{Marks: invalidate.GroupMarks(numbered("other", 10_500)...)})
	if redis.Client.ZScore(t.Context(), prefix+"{all}", "group:b").Err() == nil {
		t.Fatal("the log still has the group")
	}
	for _, reader := range []storetest.Node{behind, startNode(t, redis.URL())} {
		reader.Want(t, purged, "")
		reader.Want(t, kept, "v")
	}
}

// Each release purges a group in these two steps, and a read may come between them.
func TestAReadDuringAGroupPurgeDoesNotHideIt(t *testing.T) {
	n, redis := startWithRedis(t)
	n.Configure(0, rig.Patience)
	slot := slotOf("k", "")
	n.Fill(t, slot, entryOf("old", "a", "b"))
	redis.Do(t, "ZADD", prefix+"{all}", 1, "group:b")
	n.Want(t, slot, "old")
	redis.Do(t, "UNLINK", prefix+"{group:b}")
	n.Want(t, slot, "")
}

func TestANewRootStartsANewLog(t *testing.T) {
	writer, redis := startWithRedis(t)
	reader := storetest.StartDeaf(t, redis)
	slot := slotOf("k", "")
	writer.Fill(t, slot, entryOf("old", "g"))
	writer.MustPurge(t, invalidate.Purge{Marks: invalidate.GroupMarks(numbered("other", 10)...)})
	reader.Want(t, slot, "old")

	redis.Do(t, "DEL", prefix+"{all}")
	reader.Want(t, slot, "")
	writer.Fill(t, slot, entryOf("new", "g"))
	redis.Do(t, "DEL", prefix+"{group:g}") // so that no sweep frees the entry
	writer.MustPurge(t, invalidate.Purge{Marks: invalidate.GroupMarks("g")})
	reader.Want(t, slot, "")
}

func TestAnEvictedSharedMarkLosesNoPurge(t *testing.T) {
	n, redis := startWithRedis(t)
	n.Configure(0, rig.Patience)
	slot := slotOf("k", "", "route:*s|r")
	sparing := invalidate.Purge{Marks: invalidate.RouteMarks("*s"), Spared: []string{"r"}}
	n.Fill(t, slot, entryOf("old"))
	n.MustPurge(t, sparing)
	n.Want(t, slot, "old")
	redis.Do(t, "DEL", prefix+"{route:*s}")
	n.MustPurge(t, invalidate.Purge{Marks: invalidate.RouteMarks("*s")})
	n.MustPurge(t, sparing)
	n.Want(t, slot, "")
}

// BenchmarkHitInGroups reads 2 KB entries from Redis, after purges of other groups that the hits must rule out.
func BenchmarkHitInGroups(b *testing.B) {
	n := startNode(b, rig.StartRedis(b).URL())
	n.Configure(0, rig.Patience)
	for _, groups := range []int{0, 200, 2000} {
		var slots []*store.Slot
		for _, key := range numbered(fmt.Sprint(groups, ":"), 32) {
			slot := slotOf(key, "", "route:r")
			n.Fill(b, slot, entryOf(strings.Repeat("x", 2048), numbered("product-", groups)...))
			slots = append(slots, slot)
		}
		n.MustPurge(b, invalidate.Purge{Marks: invalidate.GroupMarks(numbered("other", 1000)...)})
		b.Run(fmt.Sprint(groups), func(b *testing.B) {
			var next atomic.Int64
			b.ReportAllocs()
			b.SetParallelism(8)
			b.RunParallel(func(pb *testing.PB) {
				slot := slots[int(next.Add(1))%len(slots)]
				for pb.Next() {
					if found, err := n.Lookup(slot, ttl); found.Entry == nil {
						b.Errorf("no hit: %v", err)
						return
					}
				}
			})
		})
	}
}
