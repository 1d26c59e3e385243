// Package telemetry holds the metrics and the logger. They outlive a config,
// as the stores that use them do.
package telemetry

import (
	"errors"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Telemetry is what a process reports. No label holds a key or a client's text.
type Telemetry struct {
	Requests        *prometheus.CounterVec   // route, result
	Purges          *prometheus.CounterVec   // kind
	FillSeconds     *prometheus.HistogramVec // route
	Verified        *prometheus.CounterVec   // route, result
	Events          *prometheus.CounterVec   // source, result
	EventLag        *prometheus.GaugeVec     // source
	RedisErrors     prometheus.Counter
	RedisUp         prometheus.Gauge
	OwedPurges      prometheus.Gauge
	OwedJobs        prometheus.Gauge
	DroppedJobs     prometheus.Counter
	EvictedVariants prometheus.Counter

	// MemoryBytes measures the store that is in use.
	MemoryBytes atomic.Pointer[func() int64]

	collectors []prometheus.Collector
	log, quiet atomic.Pointer[zap.Logger]
	changes    changesByRoute
}

// New makes a Telemetry that logs nowhere yet.
func New() *Telemetry {
	t := new(Telemetry)
	t.Requests = keep(t, prometheus.NewCounterVec(counter("requests_total", "Reads on a route or gate, by result: hit, miss, stale or bypass."), []string{"route", "result"}))
	t.Purges = keep(t, prometheus.NewCounterVec(counter("purges_total", "Names purged by this node, by kind: key, group, route or all."), []string{"kind"}))
	t.FillSeconds = keep(t, prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: "caddy", Subsystem: "redis_cache", Name: "fill_duration_seconds", Help: "How long the backend took to answer a miss.",
	}, []string{"route"}))
	t.Verified = keep(t, prometheus.NewCounterVec(counter("verify_total", "Hits compared with the backend, by result: same or different."), []string{"route", "result"}))
	t.Events = keep(t, prometheus.NewCounterVec(counter("events_total", "Events read, by result: applied, unmatched, malformed, or gap for a run that was lost."), []string{"source", "result"}))
	t.EventLag = keep(t, prometheus.NewGaugeVec(gauge("event_lag_seconds", "Age of the oldest stream event in the batch in hand; 0 when caught up."), []string{"source"}))
	t.RedisErrors = keep(t, prometheus.NewCounter(counter("redis_errors_total", "Round trips to Redis that failed.")))
	t.RedisUp = keep(t, prometheus.NewGauge(gauge("redis_up", "0 while a configured Redis cannot be reached, else 1.")))
	t.OwedPurges = keep(t, prometheus.NewGauge(gauge("owed_purges", "Names whose purge has not reached Redis yet.")))
	t.OwedJobs = keep(t, prometheus.NewGauge(gauge("owed_jobs", "enqueue and destroy_on actions that have not reached Redis yet.")))
	t.DroppedJobs = keep(t, prometheus.NewCounter(counter("dropped_jobs_total", "enqueue and destroy_on actions that were given up, and logged.")))
	t.EvictedVariants = keep(t, prometheus.NewCounter(counter("evicted_variants_total", "Variants dropped to keep a key within max_variants.")))
	keep(t, prometheus.NewGaugeFunc(gauge("memory_bytes", "Bytes of entries held in this process."), func() float64 {
		if measure := t.MemoryBytes.Load(); measure != nil {
			return float64((*measure)())
		}
		return 0
	}))
	t.SetLogger(zap.NewNop())
	return t
}

func keep[C prometheus.Collector](t *Telemetry, collector C) C {
	t.collectors = append(t.collectors, collector)
	return collector
}

func counter(name, help string) prometheus.CounterOpts {
	return prometheus.CounterOpts{Namespace: "caddy", Subsystem: "redis_cache", Name: name, Help: help}
}

func gauge(name, help string) prometheus.GaugeOpts { return prometheus.GaugeOpts(counter(name, help)) }

// Register adds the metrics to one config's registry.
func (t *Telemetry) Register(registry prometheus.Registerer) (err error) {
	for _, collector := range t.collectors {
		err = errors.Join(err, registry.Register(collector))
	}
	return err
}

// SetLogger directs the logs to that of the config now running.
func (t *Telemetry) SetLogger(logger *zap.Logger) {
	t.log.Store(logger)
	t.quiet.Store(logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Minute, 1, 0)
	})))
}

// Log says everything that it is given.
func (t *Telemetry) Log() *zap.Logger { return t.log.Load() }

// Quiet says each message at most once a minute.
func (t *Telemetry) Quiet() *zap.Logger { return t.quiet.Load() }

// Recover is deferred by each goroutine that handles a request's data, where
// net/http is not there to keep a panic from ending the process.
func (t *Telemetry) Recover() {
	if cause := recover(); cause != nil {
		t.Quiet().Error("recovered from a panic", zap.Any("cause", cause), zap.ByteString("stack", debug.Stack()))
	}
}
