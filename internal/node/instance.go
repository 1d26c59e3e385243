package node

import (
	"context"
	"fmt"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node/purger"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/local"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/redistore"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify"
)

var (
	// processTelemetry is one for all configs, so that counters survive a reload.
	processTelemetry = telemetry.New()
	instances        = caddy.NewUsagePool()
)

func init() { redis.SetLogger(driverLog{}) }

// driverLog keeps go-redis from printing a line for each failed dial.
type driverLog struct{}

func (driverLog) Printf(_ context.Context, format string, args ...any) {
	processTelemetry.Log().Debug("go-redis", zap.String("said", fmt.Sprintf(format, args...)))
}

// instance is a store and the work around it. Configs with the same address and prefix share one.
type instance struct {
	Store store.Store
	// Redis is Store, if that is Redis.
	Redis      *redistore.Store
	Purger     *purger.Purger
	Verifier   *verify.Verifier
	Background *background.Group
}

func open(settings Settings) (*instance, error) {
	in := &instance{Background: background.NewGroup(processTelemetry)}
	if settings.Address.Mode == "" {
		in.Store = local.New(time.Now, processTelemetry)
	} else {
		conn, err := redisconn.New(settings.Address, settings.Prefix, processTelemetry)
		if err != nil {
			return nil, err
		}
		in.Redis = redistore.New(conn)
		in.Store = in.Redis
	}
	in.Purger = &purger.Purger{Store: in.Store, Report: processTelemetry, Successor: runningPurger}
	in.Verifier = verify.New(in.Purger)
	return in, nil
}

func runningPurger() *purger.Purger {
	if node := Running(); node != nil {
		return node.Purger
	}
	return nil
}

// Destruct implements caddy.Destructor. After a reload, the old config's requests are still in flight.
func (in *instance) Destruct() error {
	in.Background.Cancel()
	if !caddy.Exiting() {
		go in.retire() // Caddy holds its config lock here, and the last writes may take minutes
		return nil
	}
	in.Purger.Shutdown()
	in.Background.Stop()
	return nil
}

func (in *instance) retire() {
	defer processTelemetry.Recover()
	in.Purger.Retire()
	in.Background.Stop()
}
