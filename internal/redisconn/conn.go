// Package redisconn is the one way to Redis: calls with a deadline, batched,
// behind a breaker, and only to primaries whose history is known.
package redisconn

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/telemetry"
)

// failuresToTrip lets one slow round trip pass without sending all traffic to the backend.
const failuresToTrip = 3

// ErrDown says that Redis was not asked, or that its answer cannot be trusted.
var ErrDown = errors.New("redis is unavailable")

// Conn is a connection pool. It starts out down, until Restore.
type Conn struct {
	Prefix string
	Report *telemetry.Telemetry

	client  redis.UniversalClient
	timeout atomic.Int64
	queue   chan *batched
	large   lane
	huge    lane
	closed  chan struct{}

	epoch    atomic.Uint64 // 0 while the breaker is open
	failures atomic.Int32  // in a row
	tripped  chan struct{}

	mu        sync.Mutex
	downSince time.Time
	known     *Survey  // the primaries that the epoch stands for
	met       []string // the histories and addresses used since the last survey began
}

// New makes a Conn. It dials on first use.
func New(address Address, prefix string, report *telemetry.Telemetry) (*Conn, error) {
	c := &Conn{
		Prefix: prefix, Report: report, known: new(Survey), downSince: time.Now(),
		queue: make(chan *batched, queueLength), closed: make(chan struct{}), tripped: make(chan struct{}, 1),
		large: make(lane, largeAtOnce), huge: make(lane, hugeAtOnce),
	}
	var err error
	if c.client, err = address.client(c.onConnect); err != nil {
		return nil, err
	}
	if cluster, ok := c.client.(*redis.ClusterClient); ok {
		cluster.OnNewNode(func(node *redis.Client) { node.AddHook(nodeWatch{c, node.Options().Addr}) })
	}
	for range batchers {
		go c.sendBatches()
	}
	return c, nil
}

// Close ends all connections.
func (c *Conn) Close() error {
	c.epoch.Store(0)
	close(c.closed)
	return c.client.Close()
}

// Client is for blocking reads and subscriptions, which have no place in a batch or under the breaker.
func (c *Conn) Client() redis.UniversalClient { return c.client }

// SetTimeout sets the longest wait for one answer.
func (c *Conn) SetTimeout(timeout time.Duration) { c.timeout.Store(int64(timeout)) }

// Timeout is the longest wait for one answer.
func (c *Conn) Timeout() time.Duration { return time.Duration(c.timeout.Load()) }

// Own is the name of a bookkeeping key. No template can spell its braces, and
// on a Cluster they put each key that starts with it into one slot.
func (c *Conn) Own(name string) string { return c.Prefix + "{" + name + "}" }

// Beside is a bookkeeping key in the same Cluster slot as a key that the configuration names.
func (c *Conn) Beside(key, purpose string) string {
	if _, rest, open := strings.Cut(key, "{"); open {
		if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
			return c.Own(tag) + key + ":" + purpose
		}
	}
	return c.Own(key) + purpose
}

// Epoch names the history of the data that Redis holds. It is 0 while the breaker is open.
func (c *Conn) Epoch() uint64 { return c.epoch.Load() }

// Trip opens the breaker: calls fail at once until Restore.
func (c *Conn) Trip(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trip(cause)
}

func (c *Conn) trip(cause error) {
	if c.epoch.Swap(0) == 0 {
		return
	}
	c.downSince = time.Now()
	c.Report.RedisUp.Set(0)
	c.Report.Quiet().Warn("lost Redis: requests go to the backend", zap.Error(cause))
	select {
	case c.tripped <- struct{}{}:
	default:
	}
}

// Tripped signals that the breaker has opened.
func (c *Conn) Tripped() <-chan struct{} { return c.tripped }

// DownSince is when the breaker last opened.
func (c *Conn) DownSince() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.downSince
}

// Call is one command or script, and once sent its reply.
type Call struct {
	*redis.Cmd
	script *redis.Script
	keys   []string
	args   []any
}

// Command makes a Call of a plain command.
func Command(args ...any) *Call { return &Call{args: args} }

// Script makes a Call of a script. It may run twice, so it must be idempotent.
func Script(script *redis.Script, keys []string, args ...any) *Call {
	return &Call{script: script, keys: keys, args: args}
}

// Run sends calls in one round trip, in no certain order on a Cluster. It
// returns the first error; a nil reply is none.
func (c *Conn) Run(calls ...*Call) error {
	if err := c.exchange(time.Now(), calls); err != nil {
		return err
	}
	return firstError(calls)
}

// Probe is Run for finding out whether Redis is back: it ignores the breaker.
func (c *Conn) Probe(calls ...*Call) error {
	if err := c.send(time.Now(), calls); err != nil {
		return err
	}
	return firstError(calls)
}

func firstError(calls []*Call) error {
	for _, call := range calls {
		if err := call.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
	}
	return nil
}

// exchange fails only if no reply can be used. A new connection shows its
// server's history before its first call, so a reply from a server that has
// lost writes always comes with a change of epoch.
func (c *Conn) exchange(start time.Time, calls []*Call) error {
	epoch := c.Epoch()
	if epoch == 0 {
		return ErrDown
	}
	if err := c.send(start, calls); err != nil {
		if c.failures.Add(1) >= failuresToTrip {
			c.Trip(err)
		}
		return err
	}
	c.failures.Store(0)
	if c.Epoch() != epoch {
		return ErrDown
	}
	return nil
}

func (c *Conn) send(start time.Time, calls []*Call) error {
	ctx, cancel := context.WithDeadline(context.WithValue(context.Background(), ourCalls{}, true), start.Add(c.Timeout()))
	defer cancel()
	c.pipeline(ctx, calls, (*redis.Script).EvalSha)
	var unknown []*Call
	for _, call := range calls {
		if call.Err() != nil && redis.HasErrorPrefix(call.Err(), "NOSCRIPT") {
			unknown = append(unknown, call)
		}
	}
	c.pipeline(ctx, unknown, (*redis.Script).Eval)
	for _, call := range calls {
		if err := call.Err(); err != nil && !Refused(err) {
			c.Report.RedisErrors.Inc()
			return err
		}
	}
	return nil
}

func (c *Conn) pipeline(ctx context.Context, calls []*Call, eval func(*redis.Script, context.Context, redis.Scripter, []string, ...any) *redis.Cmd) {
	if len(calls) == 0 {
		return
	}
	pipe := c.client.Pipeline()
	for _, call := range calls {
		if call.script == nil {
			call.Cmd = pipe.Do(ctx, call.args...)
		} else {
			call.Cmd = eval(call.script, ctx, pipe, call.keys, call.args...)
		}
	}
	_, _ = pipe.Exec(ctx) // each call holds its own error
}

// Refused reports whether an error is a working Redis's answer to one call,
// as against a fault of the link or a state of the server that will pass.
func Refused(err error) bool {
	var reply redis.Error
	if !errors.As(err, &reply) {
		return false
	}
	code, _, _ := strings.Cut(reply.Error(), " ")
	switch code {
	case "LOADING", "READONLY", "BUSY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK", "NOAUTH", "WRONGPASS", "NOREPLICAS", "MISCONF":
		return false
	}
	return true
}
