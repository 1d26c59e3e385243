package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

const (
	asksPerMaxLag = 8
	longestAskGap = 250 * time.Millisecond
)

// The errors of Await.
var (
	errDown = errors.New("the Postgres feed is down")
	errLate = errors.New("the Postgres feed did not catch up within max_lag")
)

// Feed is one node's part in following a database. It outlives a reload.
type Feed struct {
	settings Settings
	database string
	redis    *redisconn.Conn // nil on a single node
	report   *telemetry.Telemetry
	node     string    // names this node in messages and in the claim
	origin   time.Time // what stamps count from
	meter    *meter
	tasks    *background.Group
	start    sync.Once

	rules   atomic.Pointer[rules]
	proof   atomic.Pointer[proof]
	reading atomic.Pointer[reading] // nil unless this node reads
	lacking sync.Map                // each lackingValue that has been logged

	askSoon    signal
	hasWaiters atomic.Bool // a write waits for the next question
	electSoon  signal
	renewSoon  signal

	mu      sync.Mutex // orders the changes of rules and proof
	failure error      // why this node last could not read
	proven  stamp      // the time in the latest proof; kept for the status when the proof is dropped
}

// rules are what one config asks of the feed.
type rules struct {
	sink   Sink
	needs  catalog.Needs
	maxLag time.Duration
	// ruleSet is a digest of the table rules and the database. Nodes with the same one share a reader.
	ruleSet string
}

// askGap is the time from one question of a node to its next.
func (r *rules) askGap() time.Duration { return min(r.maxLag/asksPerMaxLag, longestAskGap) }

// stamp is a time on one node's monotonic clock. It is never 0.
type stamp time.Duration

// proof is a reader's latest answer to this node.
type proof struct {
	// asked is a time before which each visible commit has been purged, or 0 if there is no reader.
	asked      stamp
	reader     string
	catalogLag time.Duration
	coverage
	replaced chan struct{} // closed when a newer proof takes its place
}

// New makes a Feed that does nothing until Configure. conn is nil without Redis.
func New(settings Settings, conn *redisconn.Conn, report *telemetry.Telemetry) (*Feed, error) {
	config, err := parseURL(settings.url)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // only for people to read
	f := &Feed{
		settings:  settings,
		database:  config.Database,
		redis:     conn,
		report:    report,
		node:      host + "/" + rand.Text()[:8],
		origin:    time.Now().Add(-time.Nanosecond),
		meter:     newMeter(),
		tasks:     background.NewGroup(report),
		askSoon:   newSignal(),
		electSoon: newSignal(),
		renewSoon: newSignal(),
	}
	f.rules.Store(&rules{maxLag: settings.MaxLag})
	f.proof.Store(&proof{replaced: make(chan struct{})})
	return f, nil
}

// Configure starts the feed, or moves it to a new config. The settings must have the same Fingerprint as those in New.
func (f *Feed) Configure(settings Settings, sink Sink) {
	next := &rules{
		sink:    sink,
		needs:   sink.Needs(),
		maxLag:  settings.MaxLag,
		ruleSet: digest(f.database, settings.Publication, sink.Fingerprint(), f.redisDatabase()),
	}
	f.mu.Lock()
	if f.rules.Swap(next).ruleSet != next.ruleSet {
		f.replaceProof(proof{})
	}
	f.mu.Unlock()
	f.start.Do(f.run)
	f.askSoon.raise()
	f.electSoon.raise()
	f.renewSoon.raise()
}

// redisDatabase keeps apart fleets that use different databases of one Redis, since they all hear the same channel.
func (f *Feed) redisDatabase() string {
	if f.redis == nil {
		return ""
	}
	return strconv.Itoa(f.redis.Database())
}

func (f *Feed) run() {
	ctx := f.tasks.Context()
	f.tasks.Go(func() { f.keepAsking(ctx) })
	f.tasks.Go(func() { f.standForElection(ctx) })
	if f.redis != nil {
		f.tasks.Go(func() { f.listen(ctx) })
	}
}

// Close stops the feed, and lets another node take over at once.
func (f *Feed) Close() {
	f.tasks.Stop()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.replaceProof(proof{})
}

// Serves reports whether a route whose rules name these tables may serve entries: no purge is later than max_lag,
// and each table is published. It takes no lock.
func (f *Feed) Serves(now time.Time, tables []string) bool {
	proof := f.proof.Load()
	for _, name := range proof.Unpublished {
		if slices.Contains(tables, name) {
			return false
		}
	}
	return f.holds(proof, now.Add(proof.catalogLag))
}

// Schema is an opaque value that changes after DDL, and not with rows. It is empty while the feed is down. A node
// learns a new value only after the purge for that DDL.
func (f *Feed) Schema() string { return f.proof.Load().Schema }

// holds reports whether a proof is younger than max_lag.
func (f *Feed) holds(p *proof, now time.Time) bool {
	return p.asked != 0 && time.Duration(f.stamp(now)-p.asked) < f.rules.Load().maxLag
}

func (f *Feed) stamp(now time.Time) stamp { return stamp(now.Sub(f.origin)) }

// accept makes a reader's answer this node's proof, unless it is for other rules or older than the current one.
func (f *Feed) accept(ruleSet string, answer proof) {
	f.mu.Lock()
	defer f.mu.Unlock()
	last := f.proof.Load()
	if ruleSet != f.rules.Load().ruleSet || answer.asked <= last.asked {
		return
	}
	if answer.reader != f.node && len(answer.Unpublished) > 0 && !slices.Equal(answer.Unpublished, last.Unpublished) {
		f.report.Log().Warn("routes with rules for these tables bypass the cache, as the feed misses their changes; "+
			"the reader's log and caddy redis-cache postgres check say more", zap.Strings("tables", answer.Unpublished))
	}
	f.failure = nil
	f.proven = answer.asked
	f.replaceProof(answer)
}

// forget drops the proof of a reader that has stopped, so that no write waits max_lag for its answer.
func (f *Feed) forget(reader string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.proof.Load().reader == reader {
		f.replaceProof(proof{})
	}
}

func (f *Feed) replaceProof(next proof) {
	next.replaced = make(chan struct{})
	close(f.proof.Swap(&next).replaced)
}

// signal wakes one goroutine. However often it is raised while the goroutine is busy, it wakes it once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait returns when the signal is raised or the time has passed, and reports whether the context is still alive.
func (s signal) wait(ctx context.Context, longest time.Duration) bool {
	select {
	case <-s:
	case <-time.After(longest):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
