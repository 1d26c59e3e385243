package redisconn

import (
	"context"
	"errors"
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
func (c *Conn) Subscribe(ctx context.Context, client redis.UniversalClient, channels ...string) (*Subscription, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*c.Timeout()) // it has to connect first
	defer cancel()
	pubsub := client.Subscribe(ctx, channels...)
	for range channels {
		if _, err := pubsub.Receive(ctx); err != nil {
			_ = pubsub.Close()
			return nil, err
		}
	}
	return &Subscription{pubsub, 2*pingInterval + c.Timeout()}, nil
}

// Listen hands over messages until the context ends or one may have been missed.
func (s *Subscription) Listen(ctx context.Context, receive func(*redis.Message)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go s.pingUntilClosed(ctx)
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
