// Package events reads a Redis stream, list or channel, and hands its messages on at least once.
package events

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

const (
	batchSize = 500
	// takeoverAfter is how long an event may be in one node's hands before another repeats it.
	takeoverAfter = 2 * time.Second
	longestBlock  = time.Second
	retryPause    = 100 * time.Millisecond
)

// Sink acts on one source's messages. An error means that they must be delivered again.
type Sink interface {
	Apply(messages []string) error
	// Widen purges all that messages which were lost might have.
	Widen() error
}

type consumer struct {
	Source
	conn *redisconn.Conn
	sink Sink
	// count is how many events to take at once. It shrinks after a failure,
	// since a batch of large ones may never arrive within the timeout.
	count int
}

// Consume reads a source until the context ends.
func Consume(ctx context.Context, s Source, conn *redisconn.Conn, sink Sink) {
	c := &consumer{Source: s, conn: conn, sink: sink, count: batchSize}
	step := c.stepper()
	for ctx.Err() == nil {
		if c.attempt(ctx, step) {
			c.count = min(c.count+1+c.count/4, batchSize)
			continue
		}
		c.count = max(c.count/4, 1)
		select {
		case <-ctx.Done():
		case <-time.After(retryPause):
		}
	}
}

// stepper returns what reads the next messages of the source.
func (c *consumer) stepper() func(context.Context) error {
	switch c.Kind {
	case "stream":
		return (&stream{consumer: c}).step
	case "list":
		return (&list{consumer: c}).step
	}
	return c.listen
}

func (c *consumer) attempt(ctx context.Context, step func(context.Context) error) bool {
	defer c.conn.Report.Recover()
	if c.conn.Epoch() == 0 {
		return false
	}
	err := step(ctx)
	if err != nil && ctx.Err() == nil && !errors.Is(err, redisconn.ErrDown) {
		c.conn.Report.Quiet().Warn("cannot read events", zap.Stringer("source", c.Source), zap.Error(err))
	}
	return err == nil
}

// block runs a command that waits for events without taking any.
func (c *consumer) block(ctx context.Context, command func(context.Context, redis.UniversalClient) error) error {
	ctx, cancel := context.WithTimeout(ctx, longestBlock+c.conn.Timeout()+retryPause)
	defer cancel()
	if err := command(ctx, c.conn.Client()); !errors.Is(err, redis.Nil) {
		return err
	}
	return nil
}
