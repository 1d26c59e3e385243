// Package process holds what outlives a config: the stores, with their
// connections and owed purges, and the metrics.
package process

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/purger"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/local"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/redistore"
	"github.com/caddyrediscache/caddy-redis-cache/internal/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

var (
	report = telemetry.New()
	stores = caddy.NewUsagePool()

	mu sync.Mutex
	// started are the configs that run: two during a reload, of which the new one may still fail.
	started []*Tenancy
)

func init() { redis.SetLogger(driverLog{}) }

// driverLog keeps go-redis from printing a line for each failed dial.
type driverLog struct{}

func (driverLog) Printf(_ context.Context, format string, args ...any) {
	report.Log().Debug("go-redis", zap.String("said", fmt.Sprintf(format, args...)))
}

// Settings are the global option's, checked and expanded.
type Settings struct {
	Address redisconn.Address // without a Mode for the in-process store
	Prefix  string
	Timeout time.Duration
	Memory  int64
	Sources []invalidate.Source
}

// Tenancy is one config's use of a store.
type Tenancy struct {
	Node     *directive.Node
	settings Settings
	logger   *zap.Logger
	key      string
	isNew    bool
}

// shared is a store, as the pool holds it.
type shared struct {
	purger  *purger.Purger
	auditor *verify.Auditor
}

// Rent finds or makes the store for the settings. Nothing is dialled yet.
func Rent(settings Settings, logger *zap.Logger, metrics *prometheus.Registry) (*Tenancy, error) {
	key, err := settings.Address.Fingerprint()
	if err == nil && metrics != nil {
		err = report.Register(metrics)
	}
	if err != nil {
		return nil, err
	}
	t := &Tenancy{settings: settings, logger: logger, key: key + settings.Prefix}
	value, loaded, err := stores.LoadOrNew(t.key, func() (caddy.Destructor, error) { return open(settings) })
	if err != nil {
		return nil, err
	}
	s := value.(*shared)
	t.isNew, t.Node = !loaded, &directive.Node{Purger: s.purger, Auditor: s.auditor, Now: time.Now, Prefix: settings.Prefix, Sources: settings.Sources}
	t.Node.Redis, _ = s.purger.Store.(*redistore.Store)
	return t, nil
}

func open(settings Settings) (*shared, error) {
	p := &purger.Purger{Report: report, Successor: func() *purger.Purger {
		if node := Running(); node != nil {
			return node.Purger
		}
		return nil
	}}
	if settings.Address.Mode == "" {
		p.Store = local.New(time.Now, report)
	} else if conn, err := redisconn.New(settings.Address, settings.Prefix, report); err != nil {
		return nil, err
	} else {
		p.Store = redistore.New(conn)
	}
	return &shared{p, verify.New(p)}, nil
}

// Destruct implements caddy.Destructor. After a reload, the old config's requests are still in flight.
func (s *shared) Destruct() error {
	if caddy.Exiting() {
		s.purger.Shutdown()
	} else {
		go s.purger.Retire()
	}
	return nil
}

// Connect makes the store and the logs follow this config.
func (t *Tenancy) Connect() {
	report.SetLogger(t.logger)
	report.MemoryBytes.Store(new(func() int64 { return t.Node.Store.Status().MemoryBytes }))
	t.Node.Store.Configure(t.settings.Memory, t.settings.Timeout)
}

// Start makes this the running config, and reads events until the context ends.
func (t *Tenancy) Start(ctx context.Context) {
	mu.Lock()
	defer mu.Unlock()
	started = append(started, t)
	if t.Node.Redis == nil && t.isNew {
		t.logger.Warn("no Redis is configured: the cache is in this process's memory alone, and hears no other node's writes")
	}
	for _, source := range t.settings.Sources {
		go source.Consume(ctx, t.Node.Redis.Conn(), t.Node)
	}
}

// End gives the store back. If a reload has failed, the old config's settings apply again.
func (t *Tenancy) End() error {
	mu.Lock()
	started = slices.DeleteFunc(started, func(other *Tenancy) bool { return other == t })
	running := slices.Clone(started)
	mu.Unlock()
	if len(running) > 0 {
		running[len(running)-1].Connect()
	}
	_, err := stores.Delete(t.key)
	return err
}

// Running returns the node of the config that runs now, or nil if that has no redis_cache.
func Running() *directive.Node {
	mu.Lock()
	defer mu.Unlock()
	if len(started) == 0 {
		return nil
	}
	return started[len(started)-1].Node
}
