package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"text/template"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

//go:embed chart.svg.tmpl
var chartTemplate string

// The sizes that chart.svg.tmpl leaves room for.
const (
	chartHead    = 44
	chartRow     = 28
	longestRate  = 190
	longestStale = 90
)

type chart struct {
	App    string
	Height int
	Rows   []chartLine
}

type chartLine struct {
	Name        string
	Ours        bool
	Y           int
	Rate, Stale bar
}

type bar struct {
	Width float64
	Label string

	value float64
}

// writeChart draws the median throughput, and the stale reads of all rounds.
func (b *bench) writeChart(held contest) {
	c := chart{App: held.app, Height: chartHead + len(held.proxies)*chartRow + chartRow/4}
	var topRate, topStale float64
	for n, p := range held.proxies {
		line := chartLine{Name: p.name, Ours: p.ours, Y: chartHead + n*chartRow, Rate: rateBar(p), Stale: staleBar(p)}
		topRate = max(topRate, line.Rate.value)
		topStale = max(topStale, line.Stale.value)
		c.Rows = append(c.Rows, line)
	}
	for n := range c.Rows {
		c.Rows[n].Rate.scale(topRate, longestRate)
		c.Rows[n].Stale.scale(topStale, longestStale)
	}
	var svg bytes.Buffer
	rig.Must(b, template.Must(template.New("chart").Parse(chartTemplate)).Execute(&svg, c))
	path := filepath.Join(b.charts, held.chart)
	rig.Must(b, os.WriteFile(path, svg.Bytes(), 0o644))
	log.Printf("saved %s", path)
}

func rateBar(p *proxy) bar {
	rate := median(p.rates())
	return bar{value: rate, Label: fmt.Sprintf("%.0f", rate)}
}

// staleBar is a share, since a faster proxy answers more reads.
func staleBar(p *proxy) bar {
	stale := staleInAll(p.runs)
	if stale.count() == 0 {
		return bar{Label: "none"}
	}
	share := 10_000 * float64(stale.count()) / float64(readsInAll(p.runs))
	return bar{value: share, Label: fmt.Sprintf("%.1f, up to %s old", share, age(stale.oldest))}
}

// scale keeps a value above 0 visible.
func (b *bar) scale(top, longest float64) {
	if b.value > 0 {
		b.Width = max(1, longest*b.value/top)
	}
}
