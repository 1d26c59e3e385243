package node

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events"
)

var (
	mu sync.Mutex
	// started are the configs that run: two during a reload, of which the new one may still fail.
	started []*Handle
)

// Handle is one config's use of a store.
type Handle struct {
	Node     *Node
	settings Settings
	logger   *zap.Logger
	key      string
	feedKey  string // empty without a feed
	isNew    bool
}

// Acquire finds or makes the store for the settings. Nothing is dialled yet.
func Acquire(settings Settings, logger *zap.Logger, metrics *prometheus.Registry) (*Handle, error) {
	fingerprint, err := settings.Address.Fingerprint()
	if err != nil {
		return nil, err
	}
	if metrics != nil {
		if err := processTelemetry.Register(metrics); err != nil {
			return nil, err
		}
	}
	key := fingerprint + settings.Prefix
	value, loaded, err := instances.LoadOrNew(key, func() (caddy.Destructor, error) { return open(settings) })
	if err != nil {
		return nil, err
	}
	node := &Node{
		instance:  value.(*instance),
		Telemetry: processTelemetry,
		Now:       time.Now,
		Prefix:    settings.Prefix,
		Sources:   settings.Sources,
	}
	h := &Handle{Node: node, settings: settings, logger: logger, key: key, isNew: !loaded}
	if err := h.acquireFeed(metrics); err != nil {
		return nil, errors.Join(err, h.Release())
	}
	return h, nil
}

// Connect makes the store and the logs follow this config.
func (h *Handle) Connect() {
	store := h.Node.Store
	processTelemetry.SetLogger(h.logger)
	processTelemetry.MemoryBytes.Store(new(func() int64 { return store.Status().MemoryBytes }))
	processTelemetry.Advice.Configure(h.Node.classes())
	backend.SetBuffers(h.settings.Buffers, h.Node.largestBody())
	store.Configure(h.settings.Memory, h.settings.Timeout)
	if feed := h.Node.Feed; feed != nil {
		feed.Configure(*h.settings.Postgres, tableSink{h.Node})
	}
}

// Start makes this the running config, and reads events until the context ends.
func (h *Handle) Start(ctx context.Context) {
	mu.Lock()
	defer mu.Unlock()
	started = append(started, h)
	node := h.Node
	if node.Redis == nil && h.isNew {
		h.logger.Warn("no Redis is configured: " +
			"the cache is in this process's memory alone, and hears no other node's writes")
	}
	for _, source := range h.settings.Sources {
		node.Background.Go(func() { events.Consume(ctx, source, node.Redis.Conn(), eventSink{node, source}) })
	}
}

// Release gives the store back. If a reload has failed, the old config's settings apply again.
func (h *Handle) Release() error {
	mu.Lock()
	started = slices.DeleteFunc(started, func(other *Handle) bool { return other == h })
	mu.Unlock()
	running := runningHandle()
	if running != nil {
		running.Connect()
	}
	h.resign(running)
	feedErr := h.releaseFeed() // first, since it purges through the store
	_, err := instances.Delete(h.key)
	return errors.Join(feedErr, err)
}

// Running returns the node of the config that runs now, or nil if that has no redis_cache.
func Running() *Node {
	if running := runningHandle(); running != nil {
		return running.Node
	}
	return nil
}

func runningHandle() *Handle {
	mu.Lock()
	defer mu.Unlock()
	if len(started) == 0 {
		return nil
	}
	return started[len(started)-1]
}
