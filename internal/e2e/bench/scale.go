package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// measureScale grows one route through each size, and then purges it whole.
func measureScale(b *bench) {
	server := rig.StartRedis(b)
	// Caddy itself is the backend here, or filling would take most of the run.
	body := productJSON(smallBody)(httptest.NewRequest(http.MethodGet, spareItem, nil))
	handlers := fmt.Sprintf("route {\nredis_cache {\n%s\n}\nrespond `%s`\n}", itemRoute, body)
	start := func(options string) *rig.Node {
		return rig.StartNode(b, rig.Site{Store: server, Options: options, Before: handlers})
	}
	withMemory := start("")
	without := start(memoryOff)
	withMemory.WarmMemory(b, spareItem).WantBody(b, string(body))
	hits := func(name string, node *rig.Node, requests []request, tier string) *contender {
		return &contender{name, func(*bench) *target {
			return &target{
				client:   node.Client,
				node:     node,
				redis:    server,
				requests: requests,
				want:     []string{"hit", tier},
			}
		}}
	}

	filled := 0
	for _, size := range b.entries {
		b.fill(withMemory, filled, size)
		filled = size
		at := whole(size) + " entries: "
		b.report(at+"memory in use", "Caddy %d MiB resident, Redis %d MiB",
			b.residentKiB(withMemory.PID())>>10, server.Stat(b, "used_memory")>>20)
		// The same number of keys at each size, spread over all entries.
		sample := items(0, size, size/keyCount)
		memoryHits := hits(fmt.Sprint("memory-hit-", size), withMemory, sample, fromMemory)
		redisHits := hits(fmt.Sprint("redis-hit-", size), without, sample, fromRedis)
		b.compare(
			comparison{at + "memory hit", memoryHits, respond},
			comparison{at + "Redis hit", redisHits, respond},
		)
		b.report(at+"exact purge", "%s added to the write, median", millis(b.purgeCost(withMemory)))
	}
	b.routePurge(withMemory, server, filled)
}

// fill stores the ids in [from, end), and reads the last of them again, more than the memory tier holds.
func (b *bench) fill(node *rig.Node, from, end int) {
	const batch = 100_000
	for first := from; first < end; first += batch {
		log.Printf("filling: %s of %s", whole(first), whole(end))
		rig.Must(b, sendAll(node.Client, items(first, min(first+batch, end), 1), "stored"))
	}
	rig.Must(b, sendAll(node.Client, items(max(from, end-batch), end, 1), "hit"))
}

func (b *bench) residentKiB(pid int) int {
	out := b.output(exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(pid)))
	size, err := strconv.Atoi(strings.TrimSpace(string(out)))
	rig.Must(b, err)
	return size
}

// routePurge reads from SLOWLOG the longest command of a whole-route purge and the sweep after it.
func (b *bench) routePurge(node *rig.Node, server *rig.Redis, size int) {
	var write, swept time.Duration
	var left int64
	longest := b.longestCommand(server, func() {
		start := time.Now()
		node.Send(b, http.MethodPut, "/items", nil).WantStatus(b, http.StatusOK)
		write = time.Since(start)
		left, swept = awaitSweep(server.Client)
	})
	rig.Must(b, sendAll(node.Client, items(0, size, size/keyCount), "!hit"))
	b.report(whole(size)+" entries: purging the whole route",
		"longest Redis command %.2f ms; the write took %s; %s keys left after %.1f s",
		longest, millis(write), whole(left), swept.Seconds())
}

// awaitSweep waits until the number of keys has stopped falling.
func awaitSweep(client *redis.Client) (left int64, took time.Duration) {
	const quiet = 3 * time.Second
	start := time.Now()
	left = client.DBSize(context.Background()).Val()
	for time.Since(start) < took+quiet {
		time.Sleep(100 * time.Millisecond)
		if now := client.DBSize(context.Background()).Val(); now < left {
			left = now
			took = time.Since(start)
		}
	}
	return left, took
}
