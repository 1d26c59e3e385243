package main

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// measureAdapter compares the CPU time of a server and of Postgres, with an adapter that is asked and with none.
func (b *bench) measureAdapter(s *shop, name, env string) {
	// Both servers are new, since Node gets quicker for thousands of requests, and the others have had unlike shares.
	running := len(b.cleanups)
	defer b.cleanUpTo(running)
	s.servers = map[string]*rig.Server{}
	order := []string{withoutAdapter, env}
	for _, side := range order {
		b.server(s, side)
	}
	costs := map[string][]float64{}
	for round := range b.rounds {
		for _, side := range order {
			// Each side meets the round's statements first, as a server that has run for long has.
			b.readDirectly(s, side, round, b.adapterRequests)
			before := b.cpuTimeOfShop(s, side)
			b.readDirectly(s, side, round, b.adapterRequests)
			costs[side] = append(costs[side], inMillis(b.cpuTimeOfShop(s, side)-before)/float64(b.adapterRequests))
		}
		slices.Reverse(order)
	}
	b.report(fmt.Sprintf("CPU of a read of %s with %s, Postgres included", s.title, name), "%s; %.2f against %.2f ms",
		ratio(costs[env], costs[withoutAdapter], "no adapter"), median(costs[env]), median(costs[withoutAdapter]))
}

func (b *bench) cpuTimeOfShop(s *shop, env string) time.Duration {
	return b.cpuTimeOfFamily(s.servers[env].PID()) + b.cpuTimeOfFamily(s.example.Postgres.PID())
}

// readDirectly sends the workload's reads to a server, and asks for their read sets as the cache would.
func (b *bench) readDirectly(s *shop, env string, seed, requests int) {
	work := s.workload(seed, math.MaxInt)
	nextRead := work.nextRead
	work.nextRead = func() read {
		r := nextRead()
		r.user = append([]string{"Want-Cache-Reads", "1"}, r.user...)
		return r
	}
	server := s.servers[env].Client
	b.play(work, proxyClient{server, server, never}, afterRequests(requests))
}
