package fleet

import (
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

// confirmation is the wait for the other nodes' receipts of one message.
type confirmation struct {
	// lag is for how long after its heartbeat a node that has missed the message may still act without it.
	lag    func(member) time.Duration
	forget func()

	register *register
	answered time.Time

	mu      sync.Mutex
	heard   map[string]bool
	changed chan struct{}
}

// servesCopies is how long a node that missed a purge may still serve from memory. Redis itself has the purge.
func servesCopies(m member) time.Duration { return time.Duration(m.permit) * time.Millisecond }

// usesTheCache is how long a node that missed a fence may still use the cache, with or without a memory tier.
func usesTheCache(member) time.Duration { return memoryPermit }

// sender sends a call that publishes a message.
type sender func(*redisconn.Call) error

func (f *Fleet) sendAlone(call *redisconn.Call) error {
	return f.conn.Send(redisconn.Request{Kind: redisconn.Purge, Calls: []*redisconn.Call{call}})
}

// announce runs a call that publishes a message with an id. The caller must wait for the confirmation.
func (f *Fleet) announce(
	id string, call *redisconn.Call, send sender, lag func(member) time.Duration,
) (*confirmation, error) {
	c := &confirmation{
		lag:     lag,
		forget:  func() { f.confirmations.Delete(id) },
		heard:   map[string]bool{f.node: true},
		changed: make(chan struct{}, 1),
	}
	f.confirmations.Store(id, c)
	if err := send(call); err != nil {
		c.forget()
		return nil, err
	}
	c.answered = time.Now()
	c.register = parseRegister(call.Val())
	return c, nil
}

// wait returns once each node has either confirmed the message or lost the right to ignore it.
func (c *confirmation) wait() { c.waitAtMost(memoryPermit) }

func (c *confirmation) waitAtMost(limit time.Duration) {
	defer c.forget()
	for {
		pause := min(c.longestLag(), limit) - time.Since(c.answered)
		if pause <= 0 {
			return
		}
		select {
		case <-c.changed:
		case <-time.After(pause):
		}
	}
}

// longestLag is how long after the register was read some node that has not confirmed may still ignore the message.
func (c *confirmation) longestLag() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.register
	// If the register is new, a node that it lacks may still hold a permit from the one before.
	longest := r.left(r.born, memoryPermit)
	for node, m := range r.members {
		if !c.heard[node] {
			longest = max(longest, r.left(m.seen, c.lag(m)))
		}
	}
	return longest
}

func (c *confirmation) add(node string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard[node] = true
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// confirmed notes that a node has applied a message.
func (f *Fleet) confirmed(node, id string) {
	if c, ok := f.confirmations.Load(id); ok {
		c.(*confirmation).add(node)
	}
}

// departed notes that a node has stopped serving, so that no message waits for its receipt.
func (f *Fleet) departed(node string) {
	for _, c := range f.confirmations.Range {
		c.(*confirmation).add(node)
	}
}
