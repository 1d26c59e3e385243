package storetest

import (
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/local"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/redistore"
)

// The settings of each store that is started here.
const (
	Prefix = "cache:"
	Memory = 4 << 20
)

// StartLocal starts a store without Redis.
func StartLocal(t testing.TB, now func() time.Time) Node {
	s := local.New(now, telemetry.New())
	s.Configure(Memory, 0)
	t.Cleanup(func() { s.Close() })
	return Node{s}
}

// StartNode starts a store on one Redis server, and waits until it is in use.
func StartNode(t testing.TB, url string) Node {
	t.Helper()
	return StartNodeAt(t, redisconn.Address{Mode: redisconn.Standalone, URL: url})
}

// StartNodeAt is StartNode for any deployment.
func StartNodeAt(t testing.TB, address redisconn.Address) Node {
	t.Helper()
	n := NewNode(t, address)
	n.AwaitState(t, "ok")
	return n
}

// NewNode starts a store whose Redis need not answer.
func NewNode(t testing.TB, address redisconn.Address) Node {
	t.Helper()
	conn, err := redisconn.New(address, Prefix, telemetry.New())
	rig.Must(t, err)
	n := Node{redistore.New(conn)}
	n.Configure(Memory, rig.Patience)
	t.Cleanup(func() { n.Close() })
	return n
}

// StartWithRedis makes the test parallel, and starts a store on a Redis of its own.
func StartWithRedis(t *testing.T) (Node, *rig.Redis) {
	t.Helper()
	t.Parallel()
	redis := rig.StartRedis(t)
	return StartNode(t, redis.URL()), redis
}

// StartDeaf starts a store that hears no purges, so that only what it reads from Redis can tell it of one.
func StartDeaf(t testing.TB, redis *rig.Redis) Node {
	t.Helper()
	return StartNode(t, redis.AddUser(t, "deaf", "~* &* +@all -subscribe").URL)
}
