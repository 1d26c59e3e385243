package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"
)

// mostProbes bounds the memory for questions while the stream is far behind. Further ones join the last probe.
const mostProbes = 1024

// While a commit is in the log but not visible, the prover looks again after a pause that doubles between these two.
const (
	firstVisibilityPoll = 500 * time.Microsecond
	lastVisibilityPoll  = 20 * time.Millisecond
)

// prover purges for the changes in the log and in the catalog. It answers a node's question once it has purged for each
// commit that was visible when the question arrived.
type prover struct {
	*reading
	rules   *rules
	backlog backlog
	repeats repeats
	probes  []probe // the oldest first

	catalog  checkedCatalog
	coverage coverage
	// announced are the transactions with DDL that the catalog does not show yet.
	announced []uint32

	latest sample
	// target is a position in the log that is past each commit which the latest sample sees.
	target pglogrepl.LSN
	// flushedPast is how far the prover has had the log flushed, so that the stream is sure to get there.
	flushedPast pglogrepl.LSN
}

// probe is some questions that wait until the stream has reached a position.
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
		if !p.inbox.arrived.wait(ctx, min(pause, p.repeats.untilPoll())) {
			return ctx.Err()
		}
	}
}

// round handles what has arrived since the last one. It empties the inbox before it samples the database, so that the
// sample is later than each question and commit that it handles.
func (p *prover) round(ctx context.Context) error {
	rules := p.feed.rules.Load()
	work := p.inbox.take(rules)
	p.backlog.add(work.changes)
	if err := p.adopt(rules, work.catalog); err != nil {
		return fmt.Errorf("purging after a gap: %w", err)
	}
	p.announced = slices.DeleteFunc(append(p.announced, work.announced...), p.catalog.visible.sees)
	if len(p.backlog) > 0 || len(work.asked) > 0 {
		if err := p.takeSample(ctx); err != nil {
			return err
		}
		p.addProbe(work.asked)
		if err := p.hurry(ctx, work); err != nil {
			return err
		}
		if err := p.backlog.purgeVisible(p.latest.visible, p.purge); err != nil {
			return fmt.Errorf("purging: %w", err)
		}
	}
	p.answer(work.position)
	return p.repeats.poll(ctx, p.control, rules, p.latest.senders, p.target)
}

// purge purges a batch, or for nil all routes with table rules, and has that repeated for the standbys.
func (p *prover) purge(batch Batch) error {
	p.repeats.add(p.rules.sink, batch, p.target, time.Now())
	return purge(p.rules.sink, batch)
}

// takeSample asks where the database stands. It moves the target only if a transaction has ended: the log also grows
// without a commit, and the server may never flush that part, so the stream would not reach it.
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
	last.began = time.Now()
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

// answer answers the questions whose target the stream has passed. It does not wait for the catalog, but says how much
// older than the questions the catalog's latest check is.
func (p *prover) answer(position pglogrepl.LSN) {
	answered := questions{}
	var catalogLag time.Duration
	for len(p.probes) > 0 && p.probes[0].target <= position {
		answered.merge(p.probes[0].asked)
		catalogLag = max(0, p.probes[0].began.Sub(p.catalog.at))
		p.probes = p.probes[1:]
	}
	if len(answered) > 0 {
		coverage := p.coverage
		coverage.Schema = p.schema()
		p.feed.tell(message{
			Kind:       kindAnswer,
			RuleSet:    p.rules.ruleSet,
			Asked:      answered,
			CatalogLag: catalogLag,
			coverage:   coverage,
		})
	}
}
