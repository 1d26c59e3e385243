package redistore_test

import (
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const maxmemory = 24 << 20

// noise is a body that Redis must hold at its full size.
func noise(size int) string {
	body := make([]byte, size)
	_, _ = rand.Read(body) // it never fails
	return string(body)
}

// flood offers entries from several clients of each node at once. Some may find no room.
func flood(t *testing.T, nodes []storetest.Node, entries, size int) {
	const clients = 4
	body := noise(size)
	var filling sync.WaitGroup
	for _, n := range nodes {
		for range clients {
			filling.Go(func() {
				for range entries / clients / len(nodes) {
					slot := slotOf(rand.Text(), "", "route:junk")
					found, err := n.Lookup(slot, ttl)
					if err == nil {
						err = commit(found.Lease, slot, entryOf(body))
					}
					if err != nil && !errors.Is(err, store.ErrFull) && !errors.Is(err, redisconn.ErrDown) {
						t.Error(err)
					}
				}
			})
		}
	}
	filling.Wait()
}

func TestAFloodOfEntriesEvictsNothingOfTheApplications(t *testing.T) {
	for name, start := range map[string]func(*testing.T) (redisconn.Address, []*rig.Redis){
		"one server": func(t *testing.T) (redisconn.Address, []*rig.Redis) {
			server := rig.StartRedis(t)
			return redisconn.Address{Mode: redisconn.Standalone, URL: server.URL()}, []*rig.Redis{server}
		},
		"a Cluster": func(t *testing.T) (redisconn.Address, []*rig.Redis) {
			cluster := rig.StartCluster(t)
			return redisconn.Address{Mode: redisconn.Cluster, URL: cluster.URL()}, cluster.Primaries
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address, servers := start(t)
			limited := servers[len(servers)-1]
			limited.Do(t, "CONFIG", "SET", "maxmemory", maxmemory, "maxmemory-policy", "volatile-lru")
			nodes := []storetest.Node{storetest.StartNodeAt(t, address), storetest.StartNodeAt(t, address)}
			quiet := slotOf("quiet", "", "route:quiet")
			nodes[0].Fill(t, quiet, entryOf("v"))

			flood(t, nodes, 200*len(servers), 150_000)

			rig.WantEqual(t, "keys that Redis evicted", limited.Stat(t, "evicted_keys"), 0)
			rig.Eventually(t, "Redis is within the limit", func() bool {
				return limited.Stat(t, "used_memory") <= maxmemory*8/10
			})
			if used := limited.Stat(t, "used_memory"); used < maxmemory*4/10 {
				t.Errorf("only %d bytes are left in use", used)
			}
			next := slotOf("next", "", "route:junk")
			nodes[0].Fill(t, next, entryOf(noise(1<<20)))
			nodes[1].Want(t, quiet, "v")
			memory := nodes[0].Status().RedisMemory
			rig.WantEqual(t, "status says so", memory.Freeing || nodes[1].Status().RedisMemory.Freeing, true)
			rig.WantEqual(t, "the limit", memory.Limit, maxmemory-maxmemory/5)
		})
	}
}

func TestEntriesGiveWayWhenTheApplicationGrows(t *testing.T) {
	n, redis := startWithRedis(t)
	redis.Do(t, "CONFIG", "SET", "maxmemory", maxmemory)
	flood(t, []storetest.Node{n}, 80, 150_000)
	for _, key := range numbered("app", 12) {
		redis.Do(t, "SET", key, strings.Repeat("x", 1_000_000))
		rig.Eventually(t, "Redis is within the limit", func() bool {
			return redis.Stat(t, "used_memory") <= maxmemory*8/10
		})
	}
	rig.WantEqual(t, "the application's keys", len(redis.Keys(t, "app*")), 12)
}

func TestARedisThatTheApplicationHasFilledKeepsItsHits(t *testing.T) {
	n, redis := startWithRedis(t)
	kept := slotOf("kept", "", "route:r")
	n.Fill(t, kept, entryOf("v"))
	redis.Do(t, "SET", "app", strings.Repeat("x", 20<<20))
	redis.Do(t, "CONFIG", "SET", "maxmemory", maxmemory)
	rig.Eventually(t, "status says full", func() bool { return n.Status().RedisMemory.Full })

	_, err := n.Try(t, slotOf("new", "", "route:r"), ttl)
	wantError(t, err, store.ErrFull)
	rig.WantEqual(t, "leases", len(redis.Keys(t, prefix+"new")), 0)
	rig.WantEqual(t, "the hit", string(n.Find(t, kept, ttl).Entry.Body), "v")
	n.MustPurge(t, invalidate.Purge{Keys: []string{"kept"}})
	n.Want(t, kept, "")

	// A Redis that evicts any key by itself is the cache's to fill.
	redis.Do(t, "CONFIG", "SET", "maxmemory", 1<<30, "maxmemory-policy", "allkeys-lru")
	rig.Eventually(t, "there is no limit", func() bool { return n.Status().RedisMemory.Limit == 0 })
	rig.Eventually(t, "there is room", func() bool { return !n.Status().RedisMemory.Full })
	n.Fill(t, kept, entryOf("new"))
}

func TestAPurgeOfASharedMarkFreesWhatItVoidsAndNoMore(t *testing.T) {
	a, redis := startWithRedis(t)
	b := startNode(t, redis.URL())
	for _, mark := range []string{"route:*class", "part:*class:id=7"} {
		inClass := func(key, route string) *store.Slot {
			return slotOf(key, route, "route:"+route, mark+"|*class/"+route, "route:*guard|*guard/config")
		}
		for _, key := range numbered("purged", 250) {
			a.Fill(t, inClass(key, "pages"), entryOf("v"))
		}
		a.Fill(t, inClass("both", "pages"), entryOf("v"))
		otherSite := slotOf("both", "other site", "route:pages")
		spared := inClass("spared", "index")
		a.Fill(t, otherSite, entryOf("other site"))
		a.Fill(t, spared, entryOf("spared"))
		parsed, _ := invalidate.ParseMark(mark)

		b.MustPurge(t, invalidate.Purge{Marks: []invalidate.Mark{parsed}, Spared: []string{"*class/index"}})
		rig.Eventually(t, "all is freed", func() bool {
			both, _ := b.Bodies(t, "both")
			left := len(redis.Keys(t, prefix+"purged*")) + len(redis.Keys(t, "*list:*pages"))
			return left == 0 && len(both) == 1
		})
		b.Want(t, otherSite, "other site")
		b.Want(t, spared, "spared")

		b.MustPurge(t, invalidate.Purge{Marks: []invalidate.Mark{parsed}})
		rig.Eventually(t, "what was spared is freed", func() bool { return len(redis.Keys(t, prefix+"spared")) == 0 })
	}
}
