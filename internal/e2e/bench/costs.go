package main

import (
	"net/http"
	"os/exec"
	"regexp"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// spareItem lies outside every measured range of ids. A hit on it shows that a new node is ready.
var spareItem = itemPath(-1)

func measureAllocations(b *bench) {
	cmd := exec.Command("go", "test", "-run", "^$", "-bench", "^BenchmarkMemoryHit$", "-benchmem",
		"./internal/e2e/allocs")
	cmd.Dir = rig.Root()
	out := b.output(cmd)
	// The cache's own log may come between the benchmark's name and its result.
	result := regexp.MustCompile(`(\d+) B/op\s+(\d+) allocs/op`).FindSubmatch(out)
	if result == nil {
		b.Fatalf("%s measured nothing:\n%s", cmd, out)
	}
	b.report("Allocations in a memory hit", "%s, of %s bytes in all", result[2], result[1])
}

// measureRoundTrips counts Redis's reads from its sockets: a pipeline or a script is one.
func measureRoundTrips(b *bench) {
	inTurn := func(t *target, want string) func() int64 {
		return func() int64 {
			for _, r := range t.requests {
				t.client.Get(b, r.path).Want(b, want)
			}
			return int64(len(t.requests))
		}
	}
	withMemory := memoryHit.start(b)
	without := redisHit.start(b)
	withMemory.client.WarmMemory(b, spareItem)
	b.warm(without.client, without.requests, without.want...)

	b.report("Redis round trips in a miss", "%.2f", b.tripsEach(withMemory.redis, inTurn(withMemory, "stored")))
	b.report("Redis round trips in a Redis hit", "%.2f alone; %.2f with %d connections",
		b.tripsEach(without.redis, inTurn(without, fromRedis)),
		b.tripsEach(without.redis, func() int64 {
			count, _ := b.wrk(without.client.Addr, without.requests)
			return count
		}), connections)
}

// tripsEach is the round trips for each request of load, less what an idle node sends in that time.
func (b *bench) tripsEach(redis *rig.Redis, load func() (requests int64)) float64 {
	during := func(work func()) (trips, seconds float64) {
		before := redis.Stat(b, "total_reads_processed")
		start := time.Now()
		work()
		const ownInfo = 1
		return float64(redis.Stat(b, "total_reads_processed") - before - ownInfo), time.Since(start).Seconds()
	}
	idleTrips, idleSeconds := during(func() { time.Sleep(2 * time.Second) })
	var requests int64
	trips, seconds := during(func() { requests = load() })
	return (trips - idleTrips/idleSeconds*seconds) / float64(requests)
}

func measureRedisBytes(b *bench) {
	const entries = 10_000
	for _, kind := range []struct {
		name string
		body func(*http.Request) []byte
	}{{"JSON", productJSON(smallBody)}, {"incompressible", incompressible}} {
		t := b.cache(rig.Site{Directive: itemRoute}, b.startOrigin(kind.body), nil, fromMemory)
		stored := func() int64 { return t.redis.Stat(b, "used_memory") - t.redis.Stat(b, "mem_clients_normal") }
		// The first keys pay for connections and scripts.
		b.warm(t.client, items(0, keyCount, 1), "hit")
		before := stored()
		rig.Must(b, sendAll(t.client, items(keyCount, keyCount+entries, 1), "stored"))
		b.report("Redis bytes for a 1 KB response, "+kind.name,
			"%s (growth of `used_memory` over %s entries)", whole((stored()-before)/entries), whole(entries))
	}
}
