package main

import (
	"log"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// A contest has proxies take turns before one real application.
type contest struct {
	app     string
	chart   string   // the name of its file
	proxies []*proxy // The first is the baseline.
	// run plays the workload of a round.
	run func(p *proxy, client proxyClient, round int) runResult
	// method describes the load, for the note under the table.
	method string
}

// hold runs the rounds and reports them. A proxy lives for one run. Left running, it would miss the writes of the
// others' runs, or spend their CPU on hearing of them.
func (b *bench) hold(c contest) {
	order := slices.Clone(c.proxies)
	for round := range b.rounds {
		for _, p := range order {
			running := len(b.cleanups)
			result := c.run(p, p.start(b), round)
			b.cleanUpTo(running)
			log.Printf("round %d: %s: %s", round+1, p.name, result)
			p.runs = append(p.runs, result)
		}
		slices.Reverse(order)
	}
	if first := c.proxies[0]; first.name == noCache && staleInAll(first.runs).count() > 0 {
		b.Fatalf("the checker is wrong: it found %d stale reads with no cache", staleInAll(first.runs).count())
	}
	b.reportContest(c)
	if b.charts != "" {
		b.writeChart(c)
	}
}

func (b *bench) postgresVersion(p *rig.Postgres) string {
	return strings.Fields(p.SQL(b, "SHOW server_version"))[0]
}
