package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A giteaResult is the figures of one run.
type giteaResult struct {
	rate         float64
	median, p99  time.Duration
	backendCalls float64 // in 100 requests
	reads        int
	directWrites int
	stale        staleReads
}

func summarize(answers []answer, took time.Duration) giteaResult {
	r := giteaResult{rate: float64(len(answers)) / took.Seconds()}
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

func (r giteaResult) String() string {
	return fmt.Sprintf("%.0f/s, %.1f backend calls in 100, %d stale reads",
		r.rate, r.backendCalls, r.stale.count())
}

func (p *proxy) rates() []float64 {
	return figures(p.runs, func(r giteaResult) float64 { return r.rate })
}

func staleInAll(runs []giteaResult) staleReads {
	var all staleReads
	for _, r := range runs {
		all.add(r.stale)
	}
	return all
}

func readsInAll(runs []giteaResult) int {
	reads := 0
	for _, r := range runs {
		reads += r.reads
	}
	return reads
}

var giteaColumns = []string{
	"Before Gitea",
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

func (b *bench) reportGitea(f *forge, proxies []*proxy) {
	table := tableLine(giteaColumns) + strings.Repeat("|---", len(giteaColumns)) + "|\n"
	for _, p := range proxies {
		table += tableLine(p.cells(proxies[0]))
	}
	release := f.Get(b, "/api/v1/version").WantStatus(b, http.StatusOK).JSON("version")
	postgres := find(`(\S+)`, []byte(f.Postgres.SQL(b, "SHOW server_version")))
	note := fmt.Sprintf("Gitea %s on PostgreSQL %s, %d users, %d repositories, %d connections. "+
		"One request in %d is a write, and one write in %d goes past the proxy. "+
		"Medians of %d interleaved rounds of %s after a warm-up of %s, with their range.\n",
		release, postgres, forgeUsers, forgeRepos, forgeConnections,
		requestsPerWrite, writesPerDirect,
		b.rounds, b.giteaTime(), b.giteaWarmUp())
	b.tables = append(b.tables, table+"\n"+note)
}

func (p *proxy) cells(baseline *proxy) []string {
	cell := func(decimals int, figure func(giteaResult) float64) string {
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
		cell(1, func(r giteaResult) float64 { return inMillis(r.median) }),
		cell(0, func(r giteaResult) float64 { return inMillis(r.p99) }),
		cell(1, func(r giteaResult) float64 { return r.backendCalls }),
		cell(0, func(r giteaResult) float64 { return float64(r.directWrites) }),
		cell(0, func(r giteaResult) float64 { return float64(r.stale.proxied) }),
		cell(0, func(r giteaResult) float64 { return float64(r.stale.direct) }),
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
