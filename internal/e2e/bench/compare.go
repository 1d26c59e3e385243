package main

import (
	"log"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// A comparison is a row that gives one contender's throughput as a ratio to another's.
type comparison struct {
	measure           string
	subject, baseline *contender
}

// A contender is a server and the load on it.
type contender struct {
	name  string
	start func(*bench) *target
}

// A target is a running contender.
type target struct {
	client   rig.Client
	requests []request
	want     []string   // In Cache-Status.
	node     *rig.Node  // Nil for another server than Caddy.
	origin   *origin    // Nil if there is no backend.
	redis    *rig.Redis // Set to check by Redis's own count which tier answered.
	// spotChecks says that one hit in 10 s may reach the backend. All requests have one shape.
	spotChecks bool

	rates []float64
}

const (
	fromMemory = "detail=memory"
	fromRedis  = "detail=redis"
)

// compare runs every contender once a round, so that the machine's drift meets all alike.
func (b *bench) compare(comparisons ...comparison) {
	var order []*contender
	targets := map[*contender]*target{}
	for _, c := range comparisons {
		for _, side := range []*contender{c.baseline, c.subject} {
			if targets[side] == nil {
				log.Printf("starting %s", side.name)
				order = append(order, side)
				targets[side] = side.start(b)
				b.warm(targets[side].client, targets[side].requests, targets[side].want...)
			}
		}
	}
	for round := range b.rounds {
		for _, side := range order {
			rate := b.throughput(side.name, targets[side])
			log.Printf("round %d: %s: %s/s", round+1, side.name, whole(rate))
			targets[side].rates = append(targets[side].rates, rate)
		}
		slices.Reverse(order)
	}
	for _, c := range comparisons {
		subject := targets[c.subject].rates
		baseline := targets[c.baseline].rates
		b.report(c.measure, "%s; %s against %s requests/s",
			ratio(subject, baseline, c.baseline.name), whole(median(subject)), whole(median(baseline)))
	}
	for _, side := range order {
		if t := targets[side]; b.profiles != "" && t.node != nil {
			b.profile(side.name, t.node, b.seconds, func() { b.wrk(t.client.Addr, t.requests) })
		}
	}
}

// throughput is one run of wrk. As wrk reads no headers, the backend's and
// Redis's counters, and a pass over the requests afterwards, show what it got.
func (b *bench) throughput(name string, t *target) float64 {
	calls, lookups := b.work(t)
	count, rate := b.wrk(t.client.Addr, t.requests)
	callsAfter, lookupsAfter := b.work(t)
	if t.spotChecks {
		calls += int64(b.seconds/10 + 1)
	}
	if callsAfter > calls {
		b.Fatalf("%s: %d of %d requests reached the backend", name, callsAfter-calls, count)
	}
	if t.redis != nil {
		// Heartbeats look up a few keys, and concurrent reads of one key may share a lookup.
		share := float64(lookupsAfter-lookups) / float64(count)
		if slices.Contains(t.want, fromMemory) && share > 0.02 || slices.Contains(t.want, fromRedis) && share < 0.9 {
			b.Fatalf("%s: %.3f Redis lookups a request do not fit %v", name, share, t.want)
		}
	}
	rig.Must(b, sendAll(t.client, t.requests, t.want...))
	return rate
}

func (b *bench) work(t *target) (backendCalls, redisLookups int64) {
	if t.origin != nil {
		backendCalls = t.origin.calls.Load()
	}
	if t.redis != nil {
		redisLookups = t.redis.Stat(b, "keyspace_hits")
	}
	return backendCalls, redisLookups
}
