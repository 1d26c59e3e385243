package redisconn

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const pingInterval = 500 * time.Millisecond

var errResubscribed = errors.New("the subscription was interrupted")

// Subscription is one unbroken run of messages. go-redis's own channel hides
// reconnects and drops messages, and either would lose a purge unseen.
type Subscription struct {
	pubsub  *redis.PubSub
	silence time.Duration
}

// Subscribe returns once Redis has confirmed each channel.
func (c *Conn) Subscribe(
	ctx context.Context, client redis.UniversalClient, channels ...string,
) (*Subscription, error) {
	pubsub := client.Subscribe(ctx, channels...)
	defer context.AfterFunc(ctx, func() { _ = pubsub.Close() })()
	for range channels {
		if _, err := pubsub.ReceiveTimeout(ctx, longestCall); err != nil {
			_ = pubsub.Close()
			return nil, err
		}
	}
	return &Subscription{pubsub: pubsub, silence: 2*pingInterval + c.Timeout()}, nil
}

// Listen hands over messages until the context ends or one may have been missed.
func (s *Subscription) Listen(ctx context.Context, receive func(*redis.Message)) error {
	var pinging sync.WaitGroup
	defer pinging.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pinging.Go(func() { s.pingUntilClosed(ctx) })
	for {
		received, err := s.receive(ctx)
		if err != nil {
			return err
		}
		switch message := received.(type) {
		case *redis.Message:
			receive(message)
		case *redis.Subscription:
			return errResubscribed
		}
	}
}

func (s *Subscription) receive(ctx context.Context) (any, error) {
	ctx, cancel := context.WithTimeout(ctx, s.silence)
	defer cancel()
	return s.pubsub.Receive(ctx)
}

func (s *Subscription) pingUntilClosed(ctx context.Context) {
	defer s.pubsub.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pingInterval):
			_ = s.pubsub.Ping(ctx) // its answer, or the lack of one, reaches Listen
		}
	}
}
