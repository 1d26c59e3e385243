package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

// mostProbes bounds the questions that wait for a stream that is far behind.
const mostProbes = 1024

// While a commit is in the log but not visible, the prover looks again after a pause that doubles between these two.
const (
	firstVisibilityPoll = 500 * time.Microsecond
	lastVisibilityPoll  = 20 * time.Millisecond
)

// prover purges what the stream brings, and answers a question once all that was visible when it came is purged.
type prover struct {
	*reading
	rules   *rules
	backlog backlog
	probes  []probe // the oldest first

	catalog     *catalog.Catalog
	unpublished []string
	findings    map[string]bool

	latest sample
	// target is past each commit that the latest sample sees.
	target pglogrepl.LSN
	// flushedPast is a position that the stream is sure to reach.
	flushedPast pglogrepl.LSN
}

// probe is some questions, and how far the stream must come to answer them.
type probe struct {
	asked  questions
	target pglogrepl.LSN
	began  time.Time
}

// newProver starts from what is visible now, which the purge for the gap then covers. A transaction that is still open
// may have its commit in the log before the slot's start, so its end purges all routes with table rules once more.
func newProver(ctx context.Context, r *reading, slot *slot) (*prover, error) {
	open, err := r.control.openTransactions(ctx)
	if err != nil {
		return nil, err
	}
	p := &prover{reading: r, rules: new(rules), target: slot.start}
	if len(open) > 0 {
		p.backlog.add(&changes{xids: open})
	}
	p.latest, err = r.control.sample(ctx)
	return p, err
}

func (p *prover) run(ctx context.Context) error {
	poll := firstVisibilityPoll
	for {
		if err := p.round(ctx); err != nil {
			return err
		}
		pause := pingInterval
		if len(p.backlog) == 0 {
			poll = firstVisibilityPoll
		} else {
			pause = poll
			poll = min(2*poll, lastVisibilityPoll)
		}
		if !p.inbox.arrived.wait(ctx, pause) {
			return ctx.Err()
		}
	}
}

// round takes its sample after its work, so the sample is later than each question and commit in it.
func (p *prover) round(ctx context.Context) error {
	rules := p.feed.rules.Load()
	work := p.inbox.take(rules)
	p.backlog.add(work.changes)
	if err := p.adopt(rules, work.catalog); err != nil {
		return fmt.Errorf("purging after a gap: %w", err)
	}
	if len(p.backlog) > 0 || len(work.asked) > 0 {
		if err := p.takeSample(ctx); err != nil {
			return err
		}
		p.addProbe(work.asked)
		if err := p.hurry(ctx, work); err != nil {
			return err
		}
		if err := p.backlog.purgeVisible(p.latest.visible, rules.sink); err != nil {
			return fmt.Errorf("purging: %w", err)
		}
	}
	p.answer(work.position)
	return nil
}

// adopt follows a new config or catalog. If changes may have passed unheeded, it purges all: at the start, under
// other rules, and when a rule's table has come into the log.
func (p *prover) adopt(rules *rules, latest *catalog.Catalog) error {
	if rules == p.rules && latest == p.catalog {
		return nil
	}
	unpublished := latest.Unpublished(rules.needs)
	isMended := func(name string) bool { return !slices.Contains(unpublished, name) }
	isNewRuleSet := rules.ruleSet != p.rules.ruleSet
	isGap := isNewRuleSet || slices.ContainsFunc(p.unpublished, isMended)

	p.rules = rules
	p.catalog = latest
	p.unpublished = unpublished
	p.logFindings()
	if isNewRuleSet {
		p.probes = nil
		p.backlog.widen()
		p.feed.askSoon.raise()
	}
	if !isGap {
		return nil
	}
	p.feed.meter.countGap()
	return rules.sink.PurgeAll()
}

// logFindings logs those that are new.
func (p *prover) logFindings() {
	logged := p.findings
	p.findings = map[string]bool{}
	for _, finding := range p.catalog.Coverage(p.rules.needs) {
		p.findings[finding.Text] = true
		if !logged[finding.Text] {
			p.feed.report.Log().Warn("the Postgres feed misses changes",
				zap.String("why", finding.Text), zap.Strings("cure", finding.SQL))
		}
	}
}

// takeSample moves the target only if a transaction has ended. The log also grows without one, and nothing need
// ever flush that part.
func (p *prover) takeSample(ctx context.Context) error {
	now, err := p.control.sample(ctx)
	if err != nil {
		return err
	}
	if !now.visible.equal(p.latest.visible) {
		p.target = now.written
	}
	p.latest = now
	return nil
}

func (p *prover) addProbe(asked questions) {
	if len(asked) == 0 {
		return
	}
	if len(p.probes) < mostProbes {
		p.probes = append(p.probes, probe{asked: asked, target: p.target, began: time.Now()})
		return
	}
	last := &p.probes[len(p.probes)-1]
	last.asked.merge(asked)
	last.target = p.target
}

// hurry flushes the log if a question waits for a part of it that may not be on disk, as after a commit with
// synchronous_commit=off. Unless a write waits, the server first gets some time to do that itself.
func (p *prover) hurry(ctx context.Context, work work) error {
	if p.latest.flushed >= p.latest.written {
		return nil
	}
	isOverdue := func(waiting probe) bool {
		mayBeUnflushed := waiting.target > max(work.position, p.flushedPast)
		return mayBeUnflushed && (work.urgent || time.Since(waiting.began) > p.rules.askGap())
	}
	if !slices.ContainsFunc(p.probes, isOverdue) {
		return nil
	}
	p.flushedPast = p.latest.written
	return p.control.flush(ctx)
}

// answer tells the nodes which of their questions the stream has passed.
func (p *prover) answer(position pglogrepl.LSN) {
	answered := questions{}
	for len(p.probes) > 0 && p.probes[0].target <= position {
		answered.merge(p.probes[0].asked)
		p.probes = p.probes[1:]
	}
	if len(answered) > 0 {
		p.feed.tell(message{Kind: kindAnswer, RuleSet: p.rules.ruleSet, Asked: answered, Unpublished: p.unpublished})
	}
}
