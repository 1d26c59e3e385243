package main

import (
	"log"
	"slices"
	"time"
)

// measureGitea is the headline: a real API whose users are signed in, and write.
func measureGitea(b *bench) {
	f := b.startForge()
	proxies := giteaProxies(b.caddyfiles)
	order := slices.Clone(proxies)
	for round := range b.rounds {
		for _, p := range order {
			result := b.giteaRun(f, p, round)
			log.Printf("round %d: %s: %s", round+1, p.name, result)
			p.runs = append(p.runs, result)
		}
		slices.Reverse(order)
	}
	if stale := staleInAll(proxies[0].runs); stale.count() > 0 {
		b.Fatalf("the checker is wrong: it found %d stale reads with no cache", stale.count())
	}
	b.reportGitea(f, proxies)
	if b.chart != "" {
		b.writeChart(proxies)
	}
}

// giteaRun gives the proxy a life of one run. Left running, it would miss the writes of the others' runs,
// or spend their CPU on hearing of them.
func (b *bench) giteaRun(f *forge, p *proxy, round int) giteaResult {
	running := len(b.cleanups)
	client := p.start(b, f.Gitea)
	if p.primed {
		b.prime(f, client)
	}
	answers := b.play(f, client, round)
	b.cleanUpTo(running)
	return summarize(answers, b.giteaTime())
}

func (b *bench) giteaWarmUp() time.Duration {
	return time.Duration(b.seconds) * 1250 * time.Millisecond
}

func (b *bench) giteaTime() time.Duration { return time.Duration(b.seconds) * 3 * time.Second }
