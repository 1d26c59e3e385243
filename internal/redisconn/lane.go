package redisconn

import (
	"errors"
	"time"
)

// LargeBody is the most bytes of a body that a call may be answered with outside Bulk.
const LargeBody = 64 << 10

const (
	hugeBody = 512 << 10

	controlAtOnce = 32
	// Redis does one thing at a time, so these bound what a purge or a heartbeat can find ahead of it.
	smallAtOnce = 32
	largeAtOnce = 4
	hugeAtOnce  = 2
	listsAtOnce = 4

	// bytesPerScript is a body that Redis takes as long over as over a short script.
	bytesPerScript = 1 << 10

	// timePerByte is what a Redis that is short of CPU takes: 10 MB a second.
	timePerByte = 100 * time.Nanosecond

	// longestTurnWait is well within a fill's lease.
	longestTurnWait = 1500 * time.Millisecond
)

// ErrBusy says that Redis was not asked, because this node has too many such calls on their way. It is no outage.
var ErrBusy = errors.New("too many calls are waiting for Redis")

// lane lets a few round trips run at once, in the order of their arrival.
type lane chan struct{}

// lanes keep calls apart by the size of their bodies, so that each waits only for its like.
type lanes struct{ control, small, large, huge, lists lane }

func newLanes() lanes {
	return lanes{
		control: make(lane, controlAtOnce),
		small:   make(lane, smallAtOnce),
		large:   make(lane, largeAtOnce),
		huge:    make(lane, hugeAtOnce),
		lists:   make(lane, listsAtOnce),
	}
}

// Bulk is Run for calls that carry a body of some size, or are answered with one.
func (c *Conn) Bulk(size int, calls ...*Call) error {
	return c.runInTurn(c.lanes.of(size), size, calls)
}

// List is Run for a fill's scripts. A crowd of long lists would hold up purges and heartbeats, so those take turns.
func (c *Conn) List(calls ...*Call) error {
	if len(calls) <= fewCalls {
		return c.Run(calls...)
	}
	return c.runInTurn(c.lanes.lists, len(calls)*bytesPerScript, calls)
}

func (c *Conn) runInTurn(turns lane, size int, calls []*Call) error {
	if c.Epoch() == 0 {
		return ErrDown
	}
	if !turns.enter() {
		return ErrBusy
	}
	defer turns.leave()
	c.bodyBytes.Add(int64(size))
	defer c.bodyBytes.Add(-int64(size))
	return c.run(calls)
}

// Patience is how long Redis may be silent now: one timeout, and up to two
// more while it may be busy with bodies that this node itself has sent or asked for.
func (c *Conn) Patience() time.Duration {
	timeout := c.Timeout()
	return timeout + min(time.Duration(c.bodyBytes.Load())*timePerByte, 2*timeout)
}

func (l lanes) of(size int) lane {
	switch {
	case size <= LargeBody:
		return l.small
	case size <= hugeBody:
		return l.large
	}
	return l.huge
}

func (l lane) enter() bool {
	select {
	case l <- struct{}{}:
		return true
	default:
	}
	select {
	case l <- struct{}{}:
		return true
	case <-time.After(longestTurnWait):
		return false
	}
}

func (l lane) leave() { <-l }
