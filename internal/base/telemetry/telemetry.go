// Package telemetry holds the metrics and the logger. They outlive a config,
// as the stores that use them do.
package telemetry

import (
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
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
	RedisFull       prometheus.Gauge
	RedisUp         prometheus.Gauge
	OwedPurges      prometheus.Gauge
	OwedJobs        prometheus.Gauge
	DroppedJobs     prometheus.Counter
	EvictedVariants prometheus.Counter

	// Advice records what would make too many labels: the names of triggers, writes and JSON paths.
	Advice *advice.Recorder
	// MemoryBytes measures the store that is in use.
	MemoryBytes atomic.Pointer[func() int64]

	collectors []prometheus.Collector
	log        atomic.Pointer[zap.Logger]
	quiet      atomic.Pointer[zap.Logger]
	changes    sync.Map // of *Changes, by route
}

// New makes a Telemetry that logs nowhere yet.
func New() *Telemetry {
	t := &Telemetry{Advice: advice.NewRecorder()}
	t.addReadMetrics()
	t.addPurgeMetrics()
	t.addStoreMetrics()
	t.SetLogger(zap.NewNop())
	return t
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
