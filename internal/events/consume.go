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

// Source is a stream, list or channel, and its name in Redis.
type Source struct{ Kind, Name string }

func (s Source) String() string { return s.Kind + ":" + s.Name }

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
	c := &consumer{s, conn, sink, batchSize}
	step := map[string]func(context.Context) error{
		"stream": (&stream{consumer: c}).step, "list": (&list{consumer: c}).step, "channel": c.listen,
	}[s.Kind]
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

// listen hears a channel. Each node gets each message, and none gets those sent while it was away.
func (c *consumer) listen(ctx context.Context) error {
	subscription, err := c.conn.Subscribe(ctx, c.conn.Client(), c.Name)
	if err != nil {
		return err
	}
	messages := make(chan string, 20*batchSize)
	defer close(messages)
	go func() {
		defer c.conn.Report.Recover()
		for first := range messages {
			batch := []string{first}
			for len(messages) > 0 && len(batch) < batchSize {
				batch = append(batch, <-messages)
			}
			_ = c.sink.Apply(batch) // a purge that fails is owed
		}
	}()
	return subscription.Listen(ctx, func(message *redis.Message) { messages <- message.Payload })
}
