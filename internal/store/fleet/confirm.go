package fleet

import (
	"sync"
	"time"
)

// confirmation is one purge's wait for the other nodes.
type confirmation struct {
	mu      sync.Mutex
	heard   map[string]bool
	changed chan struct{}
}

// announce publishes a purge. confirmed waits until each node has either
// confirmed it or lost the right to serve from memory.
func (f *Fleet) announce(id string, message []byte) (confirmed func(), _ error) {
	c := &confirmation{heard: map[string]bool{f.node: true}, changed: make(chan struct{}, 1)}
	f.confirmations.Store(id, c)
	call := f.registerCall(f.conn.Epoch(), f.purgeChannel(), message)
	if err := f.conn.Run(call); err != nil {
		f.confirmations.Delete(id)
		return nil, err
	}
	answered := time.Now()
	return func() {
		defer f.confirmations.Delete(id)
		c.wait(readRegister(call), answered)
	}, nil
}

func (c *confirmation) wait(r *register, answered time.Time) {
	for {
		pause := c.longestLease(r) - time.Since(answered)
		if pause <= 0 {
			return
		}
		select {
		case <-c.changed:
		case <-time.After(pause):
		}
	}
}

// longestLease is how long after the register was read a node that has not confirmed may still serve.
func (c *confirmation) longestLease(r *register) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A new register may lack a node whose lease the old one gave.
	longest := r.left(r.born, memoryLease)
	for node, m := range r.members {
		if !c.heard[node] {
			longest = max(longest, r.left(m.seen, time.Duration(m.lease)*time.Millisecond))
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

// confirm notes that a node has applied a purge; without an id, that it has left and serves nothing.
func (f *Fleet) confirm(id, node string) {
	if id == "" {
		for _, c := range f.confirmations.Range {
			c.(*confirmation).add(node)
		}
	} else if c, ok := f.confirmations.Load(id); ok {
		c.(*confirmation).add(node)
	}
}
