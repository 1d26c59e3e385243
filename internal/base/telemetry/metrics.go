package telemetry

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	namespace = "caddy"
	subsystem = "redis_cache"
)

// Register adds the metrics to one config's registry.
func (t *Telemetry) Register(registry prometheus.Registerer) (err error) {
	for _, collector := range t.collectors {
		err = errors.Join(err, registry.Register(collector))
	}
	return err
}

func (t *Telemetry) addReadMetrics() {
	t.Requests = t.counters("requests_total",
		"Reads on a route or gate, by result: hit, miss, stale or bypass.", "route", "result")
	t.Verified = t.counters("verify_total",
		"Hits compared with the backend, by result: same or different.", "route", "result")
	t.FillSeconds = t.histograms("fill_duration_seconds", "How long the backend took to answer a miss.", "route")
}

func (t *Telemetry) addPurgeMetrics() {
	t.Purges = t.counters("purges_total",
		"Names purged by this node, by kind: key, group, route, credentials or all.", "kind")
	t.Events = t.counters("events_total",
		"Events read, by result: applied, unmatched, malformed, or gap for a run that was lost.", "source", "result")
	t.EventLag = t.gauges("event_lag_seconds",
		"Age of the oldest stream event in the batch in hand; 0 when caught up.", "source")
	t.OwedPurges = t.gauge("owed_purges", "Names whose purge has not reached Redis yet.")
	t.OwedJobs = t.gauge("owed_jobs", "enqueue and destroy_on actions that have not reached Redis yet.")
	t.DroppedJobs = t.counter("dropped_jobs_total", "enqueue and destroy_on actions that were given up, and logged.")
}

func (t *Telemetry) addStoreMetrics() {
	t.RedisErrors = t.counter("redis_errors_total", "Round trips to Redis that failed.")
	t.RedisUp = t.gauge("redis_up", "0 while a configured Redis cannot be reached, else 1.")
	t.RedisFull = t.gauge("redis_full", "1 while Redis has no room for new entries, else 0.")
	t.EvictedVariants = t.counter("evicted_variants_total", "Variants dropped to keep a key within max_variants.")
	memory := options("memory_bytes", "Bytes of entries held in this process.")
	keep(t, prometheus.NewGaugeFunc(prometheus.GaugeOpts(memory), t.measureMemory))
}

func (t *Telemetry) measureMemory() float64 {
	if measure := t.MemoryBytes.Load(); measure != nil {
		return float64((*measure)())
	}
	return 0
}

func (t *Telemetry) counter(name, help string) prometheus.Counter {
	return keep(t, prometheus.NewCounter(prometheus.CounterOpts(options(name, help))))
}

func (t *Telemetry) counters(name, help string, labels ...string) *prometheus.CounterVec {
	return keep(t, prometheus.NewCounterVec(prometheus.CounterOpts(options(name, help)), labels))
}

func (t *Telemetry) gauge(name, help string) prometheus.Gauge {
	return keep(t, prometheus.NewGauge(prometheus.GaugeOpts(options(name, help))))
}

func (t *Telemetry) gauges(name, help string, labels ...string) *prometheus.GaugeVec {
	return keep(t, prometheus.NewGaugeVec(prometheus.GaugeOpts(options(name, help)), labels))
}

func (t *Telemetry) histograms(name, help string, labels ...string) *prometheus.HistogramVec {
	opts := prometheus.HistogramOpts{Namespace: namespace, Subsystem: subsystem, Name: name, Help: help}
	return keep(t, prometheus.NewHistogramVec(opts, labels))
}

func options(name, help string) prometheus.Opts {
	return prometheus.Opts{Namespace: namespace, Subsystem: subsystem, Name: name, Help: help}
}

func keep[C prometheus.Collector](t *Telemetry, collector C) C {
	t.collectors = append(t.collectors, collector)
	return collector
}
