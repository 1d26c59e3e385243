package main

import (
	"context"
	"log"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// groupNames is how many groups there are, so that responses share some, as lists of products do.
const groupNames = 50_000

var groupedHit = &contender{"redis-hit-200-groups", func(b *bench) *target { return b.groupedCache(200) }}

func groupName(n int) string { return "p" + strconv.Itoa(n%groupNames) }

// groupedCache has no memory tier. Each response names a run of groups that starts at a place of its own.
func (b *bench) groupedCache(groups int) *target {
	o := b.startOriginWith(productJSON(smallBody), func(h http.Header, r *http.Request) {
		first := randomFor(r).IntN(groupNames)
		names := make([]string, groups)
		for i := range names {
			names[i] = groupName(first + i)
		}
		h.Set("Surrogate-Key", strings.Join(names, " "))
	})
	site := rig.Site{Options: memoryOff, Directive: itemRoute}
	t := b.cache(site, o, items(0, keyCount, 1), fromRedis)
	t.client.Warm(b, spareItem)
	return t
}

// measureGroups looks for a command that would hold up Redis's other clients.
func measureGroups(b *bench) {
	const entries = 200 // new ones in each round
	t := b.groupedCache(2000)
	var storing, hitting, purging []float64
	for round := range b.rounds {
		t.requests = items(round*entries, (round+1)*entries, 1)
		storing = append(storing, b.longestCommand(t.redis, func() {
			rig.Must(b, sendUnread(t.client, http.MethodGet, t.requests, "stored"))
		}))
		hitting = append(hitting, b.longestCommand(t.redis, func() {
			log.Printf("round %d: 2,000 groups: %s hits/s", round+1, whole(b.throughput("2,000 groups", t)))
		}))
		purging = append(purging, b.longestCommand(t.redis, func() { b.readWhileGroupsArePurged(t) }))
	}
	const measure = "Longest Redis command with 2,000 groups, "
	b.report(measure+"in stored misses", "%s ms", spread(storing, 2))
	b.report(measure+"in hits", "%s ms", spread(hitting, 2))
	b.report(measure+"in reads while 10 groups a second are purged", "%s ms", spread(purging, 2))
}

func (b *bench) readWhileGroupsArePurged(t *target) {
	const stride = 7919 // a prime, so that the purges meet all entries
	calls := t.origin.calls.Load()
	purges := 0
	watch(func() { b.wrk(t.client.Addr, t.requests) }, func() {
		purges++
		purge := map[string]any{"groups": []string{groupName(purges * stride)}}
		t.node.Admin.Send(b, http.MethodPost, "/redis-cache/purge", purge).WantStatus(b, http.StatusOK)
	})
	if t.origin.calls.Load() == calls {
		b.Fatalf("%d purges of groups met no entry", purges)
	}
}

// longestCommand is in milliseconds, by SLOWLOG. That counts wall time, so also a wait for a core.
func (b *bench) longestCommand(server *rig.Redis, load func()) float64 {
	const logged = 50 * time.Microsecond
	server.Do(b, "CONFIG", "SET", "slowlog-log-slower-than", logged.Microseconds(), "slowlog-max-len", 1_000_000)
	server.Do(b, "SLOWLOG", "RESET")
	load()
	slow, err := server.Client.SlowLogGet(context.Background(), -1).Result()
	rig.Must(b, err)
	longest := logged
	for _, command := range slow {
		// Clearing the log of the run before is no work of the cache.
		if !strings.EqualFold(command.Args[0], "SLOWLOG") {
			longest = max(longest, command.Duration)
		}
	}
	return inMillis(longest)
}
