package fleet

import (
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

// confirmation is one message's wait for the other nodes.
type confirmation struct {
	// ignorance is for how long after its renewal a node may act as if the message had not been sent.
	ignorance func(member) time.Duration
	forget    func()

	register *register
	answered time.Time

	mu      sync.Mutex
	heard   map[string]bool
	changed chan struct{}
}

// servesCopies is the ignorance of a purge: Redis itself has it, so only memory can be behind.
func servesCopies(m member) time.Duration { return time.Duration(m.lease) * time.Millisecond }

// usesTheCache is the ignorance of a fence, which each node checks on its own.
func usesTheCache(m member) time.Duration {
	if m.knowsFences {
		return memoryPermit
	}
	return 0
}

// announce runs a call that publishes a message with an id. The caller must wait for the confirmation.
func (f *Fleet) announce(id string, call *redisconn.Call, ignorance func(member) time.Duration) (*confirmation, error) {
	c := &confirmation{
		ignorance: ignorance,
		forget:    func() { f.confirmations.Delete(id) },
		heard:     map[string]bool{f.node: true},
		changed:   make(chan struct{}, 1),
	}
	f.confirmations.Store(id, c)
	if err := f.conn.Send(redisconn.Request{Kind: redisconn.Purge, Calls: []*redisconn.Call{call}}); err != nil {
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
		pause := min(c.longestIgnorance(), limit) - time.Since(c.answered)
		if pause <= 0 {
			return
		}
		select {
		case <-c.changed:
		case <-time.After(pause):
		}
	}
}

// longestIgnorance counts from when the register was read, over the nodes that have not confirmed.
func (c *confirmation) longestIgnorance() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.register
	// A new register may lack a node whose lease the old one gave.
	longest := r.left(r.born, memoryPermit)
	for node, m := range r.members {
		if !c.heard[node] {
			longest = max(longest, r.left(m.seen, c.ignorance(m)))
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

// departed notes that a node serves nothing any more.
func (f *Fleet) departed(node string) {
	for _, c := range f.confirmations.Range {
		c.(*confirmation).add(node)
	}
}
