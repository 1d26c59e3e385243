package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A runResult is the figures of one run.
type runResult struct {
	rate         float64
	median, p99  time.Duration
	backendCalls float64 // in 100 requests
	reads        int
	directWrites int
	stale        staleReads
}

func summarize(answers []answer, took time.Duration) runResult {
	r := runResult{rate: float64(len(answers)) / took.Seconds()}
	var latencies []time.Duration
	calls := 0
	for _, a := range answers {
		latencies = append(latencies, a.ended.Sub(a.began))
		r.stale.add(a.staleness())
		if a.isRead {
			r.reads++
		}
		if a.direct {
			r.directWrites++
		}
		if !a.fromCache {
			calls++
		}
	}
	slices.Sort(latencies)
	r.median = median(latencies)
	r.p99 = latencies[len(latencies)*99/100]
	r.backendCalls = 100 * float64(calls) / float64(len(answers))
	return r
}

func (r runResult) String() string {
	return fmt.Sprintf("%.0f/s, %.1f backend calls in 100, %d stale reads",
		r.rate, r.backendCalls, r.stale.count())
}

func (p *proxy) rates() []float64 {
	return figures(p.runs, func(r runResult) float64 { return r.rate })
}

func staleInAll(runs []runResult) staleReads {
	var all staleReads
	for _, r := range runs {
		all.add(r.stale)
	}
	return all
}

func readsInAll(runs []runResult) int {
	reads := 0
	for _, r := range runs {
		reads += r.reads
	}
	return reads
}

var contestColumns = []string{
	"Requests/s",
	"Ratio",
	"Median, ms",
	"p99, ms",
	"Backend calls in 100",
	"Writes past it",
	"Stale after a write through it",
	"Stale after a write past it",
	"Stale in all rounds",
}

func (b *bench) reportContest(c contest) {
	columns := append([]string{"Before " + c.app}, contestColumns...)
	table := tableLine(columns) + strings.Repeat("|---", len(columns)) + "|\n"
	for _, p := range c.proxies {
		table += tableLine(p.cells(c.proxies[0]))
	}
	note := fmt.Sprintf("%s One write in %d goes past the proxy. "+
		"Medians of %d interleaved rounds on %d connections, with their range.\n",
		c.method, writesPerDirect, b.rounds, b.clients)
	b.tables = append(b.tables, table+"\n"+note)
}

func (p *proxy) cells(baseline *proxy) []string {
	cell := func(decimals int, figure func(runResult) float64) string {
		return spread(figures(p.runs, figure), decimals)
	}
	// A median of 0 would hide the stale reads of one round.
	stale := staleInAll(p.runs)
	inAll := whole(stale.count()) + " of " + whole(readsInAll(p.runs))
	if stale.count() > 0 {
		inAll += ", up to " + age(stale.oldest) + " old"
	}
	return []string{
		p.name,
		spread(p.rates(), 1),
		ratio(p.rates(), baseline.rates(), strings.ToLower(baseline.name)),
		cell(1, func(r runResult) float64 { return inMillis(r.median) }),
		cell(0, func(r runResult) float64 { return inMillis(r.p99) }),
		cell(1, func(r runResult) float64 { return r.backendCalls }),
		cell(0, func(r runResult) float64 { return float64(r.directWrites) }),
		cell(0, func(r runResult) float64 { return float64(r.stale.proxied) }),
		cell(0, func(r runResult) float64 { return float64(r.stale.direct) }),
		inAll,
	}
}

func tableLine(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func age(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.1f ms", inMillis(d))
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}
