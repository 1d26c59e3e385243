package postgres

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

const (
	// mostTables bounds the labels. The changes to further tables count under otherTables.
	mostTables  = 200
	otherTables = "other"

	keptBarriers = 256
)

// The results of a barrier.
const (
	barrierPassed = "passed"
	barrierLate   = "late"
	barrierDown   = "down"
)

var operations = [...]Operation{Insert, Update, Delete, Truncate}

var (
	upDesc      = describe("up", "1 while this node can prove that no purge from Postgres is later than max_lag.")
	readerDesc  = describe("reader", "1 on the node that reads the log of Postgres.")
	lagDesc     = describe("lag_seconds", "Age of this node's latest proof that the feed had caught up.")
	missingDesc = describe("unpublished_tables", "Names in table rules whose changes the feed cannot see.")
	gapsDesc    = describe("gaps_total", "Gaps for which this node purged all routes with table rules.")
	changesDesc = describe("changes_total", "Changes that this node read from the log.", "table", "operation")
	barrierDesc = describe("barriers_total", "Barriers after writes, by result: passed, late or down.", "result")
)

const metricPrefix = "caddy_redis_cache_feed_"

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(metricPrefix+name, help, labels, nil)
}

// meter counts what a feed does.
type meter struct {
	gaps           atomic.Uint64
	barrierSeconds prometheus.Histogram

	mu       sync.Mutex
	tables   map[string]*tableCounts
	barriers map[string]uint64 // by result
	waits    []time.Duration   // of the latest keptBarriers barriers
}

// tableCounts counts a table's changes, in the order of operations.
type tableCounts [len(operations)]atomic.Uint64

func (c *tableCounts) add(operation Operation) { c[slices.Index(operations[:], operation)].Add(1) }

func newMeter() *meter {
	return &meter{
		tables:   map[string]*tableCounts{},
		barriers: map[string]uint64{barrierPassed: 0, barrierLate: 0, barrierDown: 0},
		barrierSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    metricPrefix + "barrier_duration_seconds",
			Help:    "How long a write's response waited for the feed.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 15),
		}),
	}
}

func (m *meter) countsOf(table catalog.Name) *tableCounts {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := strings.ToValidUTF8(table.String(), "?") // as a label must be
	if m.tables[name] == nil && len(m.tables) >= mostTables {
		name = otherTables
	}
	if m.tables[name] == nil {
		m.tables[name] = new(tableCounts)
	}
	return m.tables[name]
}

func (m *meter) countGap() { m.gaps.Add(1) }

func (m *meter) countBarrier(result string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.barriers[result]++
}

func (m *meter) timeBarrier(wait time.Duration, err error) {
	switch {
	case err == nil:
		m.countBarrier(barrierPassed)
	case errors.Is(err, errDown):
		m.countBarrier(barrierDown)
	default:
		m.countBarrier(barrierLate)
	}
	m.barrierSeconds.Observe(wait.Seconds())
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.waits) == keptBarriers {
		m.waits = m.waits[1:]
	}
	m.waits = append(m.waits, wait)
}

func (m *meter) changes() map[string]map[Operation]uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	changes := map[string]map[Operation]uint64{}
	for table, counts := range m.tables {
		byOperation := map[Operation]uint64{}
		for i, operation := range operations {
			if count := counts[i].Load(); count > 0 {
				byOperation[operation] = count
				changes[table] = byOperation
			}
		}
	}
	return changes
}

func (m *meter) barrierStatus() BarrierStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := BarrierStatus{Results: maps.Clone(m.barriers)}
	if len(m.waits) > 0 {
		sorted := slices.Sorted(slices.Values(m.waits))
		status.MedianSeconds = sorted[len(sorted)/2].Seconds()
		status.LongestSeconds = sorted[len(sorted)-1].Seconds()
	}
	return status
}

// Describe implements prometheus.Collector.
func (f *Feed) Describe(into chan<- *prometheus.Desc) {
	descs := []*prometheus.Desc{upDesc, readerDesc, lagDesc, missingDesc, gapsDesc, changesDesc, barrierDesc}
	for _, desc := range descs {
		into <- desc
	}
	f.meter.barrierSeconds.Describe(into)
}

// Collect implements prometheus.Collector.
func (f *Feed) Collect(into chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64) {
		into <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
	}
	counter := func(desc *prometheus.Desc, count uint64, labels ...string) {
		into <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(count), labels...)
	}
	status := f.Status()
	gauge(upDesc, oneIf(status.State != stateDown))
	gauge(readerDesc, oneIf(status.IsReader))
	gauge(lagDesc, status.LagSeconds)
	gauge(missingDesc, float64(len(status.Unpublished)))
	counter(gapsDesc, status.Gaps)
	for table, counts := range status.Changes {
		for operation, count := range counts {
			counter(changesDesc, count, table, string(operation))
		}
	}
	for result, count := range status.Barriers.Results {
		counter(barrierDesc, count, result)
	}
	f.meter.barrierSeconds.Collect(into)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
