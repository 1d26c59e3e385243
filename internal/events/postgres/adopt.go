package postgres

import (
	"slices"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

// These keep an answer small. The command check prints all holes, with their whole cures.
const (
	mostHoles   = 10
	longestCure = 5
)

// coverage is what the reader has found in the catalog. Each answer carries it to the other nodes.
type coverage struct {
	// Unpublished are the tables, as the rules name them, for which the answer does not hold. * may be one.
	Unpublished []string `json:"unpublished,omitempty"`
	// Holes says why, for the first few.
	Holes []catalog.Finding `json:"holes,omitempty"`
	// Schema changes with DDL.
	Schema string `json:"schema,omitempty"`
}

func coverageOf(c *catalog.Catalog, needs catalog.Needs) coverage {
	holes := c.Holes(needs, mostHoles)
	for i := range holes {
		if len(holes[i].SQL) > longestCure {
			holes[i].SQL = []string{"-- caddy redis-cache postgres check prints the SQL"}
		}
	}
	return coverage{Unpublished: c.Unpublished(needs), Holes: holes, Schema: c.Schema()}
}

// adopt follows a new config or a new reading of the catalog.
func (p *prover) adopt(rules *rules, latest checkedCatalog) error {
	earlierRules, earlierCatalog, earlierCoverage := p.rules, p.catalog.Catalog, p.coverage
	p.rules, p.catalog = rules, latest
	if rules == earlierRules && latest.Catalog == earlierCatalog {
		return nil
	}
	p.coverage = coverageOf(latest.Catalog, rules.needs)
	p.logNewHoles(earlierCoverage.Holes)

	if earlierCatalog != nil {
		p.addChangesSince(earlierCatalog)
	}
	if rules.ruleSet != earlierRules.ruleSet {
		// This is the start, or a reload. Earlier changes were purged by other rules, if at all.
		p.probes = nil
		p.backlog.widen()
		p.feed.askSoon.raise()
		return p.purgeGap()
	}
	isMended := func(name string) bool { return !slices.Contains(p.coverage.Unpublished, name) }
	if slices.ContainsFunc(earlierCoverage.Unpublished, isMended) {
		return p.purgeGap()
	}
	return nil
}

// purgeGap purges all routes with table rules, because the feed may have missed changes.
func (p *prover) purgeGap() error {
	p.feed.meter.countGap()
	return p.purge(nil)
}

func (p *prover) logNewHoles(logged []catalog.Finding) {
	for _, hole := range p.coverage.Holes {
		if !slices.ContainsFunc(logged, func(other catalog.Finding) bool { return other.Text == hole.Text }) {
			p.feed.report.Log().Warn("the Postgres feed misses changes",
				zap.String("why", hole.Text), zap.Strings("cure", hole.SQL))
		}
	}
}
