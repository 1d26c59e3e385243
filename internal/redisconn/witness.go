package redisconn

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

var errLostWitness = errors.New("lost the connection to a Redis that does not say whether it has restarted")

// witness is one connection to a primary whose INFO does not show restarts. It is never dialled again, so
// for as long as it answers, that server has neither restarted nor been replaced.
type witness struct {
	lost atomic.Bool

	mu   sync.Mutex
	conn *redis.Conn
}

func (w *witness) ping(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lost.Load() {
		return errLostWitness
	}
	err := w.conn.Ping(ctx).Err()
	if err != nil {
		w.dismiss()
	}
	return err
}

// dismiss is called with mu held.
func (w *witness) dismiss() {
	if !w.lost.Swap(true) {
		_ = w.conn.Close()
	}
}

// witnessOf returns the primary's witness, which is a new one if the old one does not answer.
func (c *Conn) witnessOf(primary *redis.Client) (*witness, error) {
	ctx, done := c.callContext(context.Background())
	defer done()
	if old := c.witnesses[primary]; old != nil {
		if old.ping(ctx) == nil {
			return old, nil
		}
		c.Trip(errLostWitness)
	}
	w := &witness{conn: primary.Conn()}
	c.witnesses[primary] = w
	return w, w.ping(ctx)
}

// callWitnesses opens the breaker unless each known witness still answers.
func (c *Conn) callWitnesses() {
	c.mu.Lock()
	known := c.known
	c.mu.Unlock()
	for _, primary := range known.servers {
		if primary.witness != nil && primary.witness.ping(context.Background()) != nil {
			c.Trip(errLostWitness)
		}
	}
}

// dismissWitnesses closes the witnesses of servers that are no longer primaries.
func (c *Conn) dismissWitnesses(primaries []*redis.Client) {
	for client, w := range c.witnesses {
		if !slices.Contains(primaries, client) {
			w.mu.Lock()
			w.dismiss()
			w.mu.Unlock()
			delete(c.witnesses, client)
		}
	}
}
