// Package redisconn is the one way to Redis: calls with a timeout, batched or in lanes
// by their size, behind a breaker, and only to primaries whose history is known.
package redisconn

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
)

// Conn is a connection pool. It starts out down, until Restore.
type Conn struct {
	Prefix string
	Report *telemetry.Telemetry

	mode    Mode
	client  redis.UniversalClient
	timeout atomic.Int64
	// hasSlots says that Redis refuses a script whose keys lie in several slots, though it is not given as a Cluster.
	hasSlots atomic.Bool

	lanes     lanes
	bodyBytes atomic.Int64 // of the requests that are in a lane now
	reads     queue
	commits   queue
	purges    queue
	batching  sync.WaitGroup
	closed    chan struct{}

	epoch    atomic.Uint64 // 0 while the breaker is open
	failures atomic.Int32  // in a row
	tripped  chan struct{}

	created        time.Time
	lastAnswer     atomic.Int64 // since created
	longestSilence atomic.Int64

	mu          sync.Mutex
	downSince   time.Time
	lastFailure time.Time
	known       *Survey  // the primaries that the epoch stands for
	met         []server // those used since the last survey began

	witnesses map[*redis.Client]*witness // only Survey uses it
}

// New makes a Conn. It dials on first use.
func New(address Address, prefix string, report *telemetry.Telemetry) (*Conn, error) {
	c := &Conn{
		Prefix:    prefix,
		Report:    report,
		mode:      address.Mode,
		lanes:     newLanes(),
		reads:     make(queue, queueLength),
		commits:   make(queue, queueLength),
		purges:    make(queue, queueLength),
		closed:    make(chan struct{}),
		tripped:   make(chan struct{}, 1),
		created:   time.Now(),
		downSince: time.Now(),
		known:     new(Survey),
		witnesses: map[*redis.Client]*witness{},
	}
	client, err := address.client(c.onConnect, c.Patience)
	if err != nil {
		return nil, err
	}
	c.client = client
	if cluster, ok := client.(*redis.ClusterClient); ok {
		cluster.OnNewNode(func(node *redis.Client) { node.AddHook(nodeWatch{c, node.Options().Addr}) })
	}
	for _, waiting := range [queues]queue{c.reads, c.commits, c.purges} {
		for range batchers {
			c.batching.Go(func() { c.runBatcher(waiting) })
		}
	}
	return c, nil
}

// Close ends all connections.
func (c *Conn) Close() error {
	c.epoch.Store(0)
	close(c.closed)
	defer c.batching.Wait()
	return c.client.Close()
}

// Client is for blocking reads and subscriptions, which cannot be batched or timed like other calls.
func (c *Conn) Client() redis.UniversalClient { return c.client }

// Database is the number of the Redis database in use.
func (c *Conn) Database() int {
	if single, ok := c.client.(*redis.Client); ok {
		return single.Options().DB
	}
	return 0 // a cluster has no other
}

// SetTimeout sets the longest wait for one answer.
func (c *Conn) SetTimeout(timeout time.Duration) { c.timeout.Store(int64(timeout)) }

// Timeout is the longest wait for one answer.
func (c *Conn) Timeout() time.Duration { return time.Duration(c.timeout.Load()) }

// Own is the name of a bookkeeping key. No key template can contain braces, so no entry can have this name.
// On a Cluster, the braces put all keys that start with it into one slot.
func (c *Conn) Own(name string) string { return c.Prefix + "{" + name + "}" }

// Beside is a bookkeeping key in the same Cluster slot as a key that the configuration names.
func (c *Conn) Beside(key, purpose string) string {
	_, rest, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
		return c.Own(tag) + key + ":" + purpose
	}
	return c.Own(key) + purpose
}
