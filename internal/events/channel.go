package events

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"
)

// listen hears a channel. Each node gets each message, and none gets those sent while it was away.
func (c *consumer) listen(ctx context.Context) error {
	subscription, err := c.conn.Subscribe(ctx, c.conn.Client(), c.Name)
	if err != nil {
		return err
	}
	// Redis drops a subscriber that falls behind, so messages are taken off the socket while others are applied.
	messages := make(chan string, 20*batchSize)
	var applying sync.WaitGroup
	applying.Go(func() { c.applyAll(messages) })
	defer applying.Wait()
	defer close(messages)
	return subscription.Listen(ctx, func(message *redis.Message) { messages <- message.Payload })
}

func (c *consumer) applyAll(messages <-chan string) {
	for first := range messages {
		batch := []string{first}
		for len(messages) > 0 && len(batch) < batchSize {
			batch = append(batch, <-messages)
		}
		// A channel delivers nothing twice, so what a panic has lost is made up for.
		if !c.survives(func() error { return c.sink.Apply(batch) }) {
			c.survives(c.sink.Widen)
		}
	}
}

// survives reports whether a purge ran without a panic.
func (c *consumer) survives(purge func() error) (returned bool) {
	defer c.conn.Report.Recover()
	_ = purge() // one that fails is owed
	return true
}
