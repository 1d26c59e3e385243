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

	// longestTurnWait is well within a fill's lease.
	longestTurnWait = 1500 * time.Millisecond
)

// ErrBusy says that Redis was not asked, because this node has too many such calls on their way. It is no outage.
var ErrBusy = errors.New("too many calls are waiting for Redis")

// lane lets a few round trips run at once, in the order of their arrival.
type lane chan struct{}

// lanes keep calls apart by the size of their bodies, so that each waits only for its like.
type lanes struct{ control, small, large, huge lane }

func newLanes() lanes {
	return lanes{
		control: make(lane, controlAtOnce),
		small:   make(lane, smallAtOnce),
		large:   make(lane, largeAtOnce),
		huge:    make(lane, hugeAtOnce),
	}
}

// Bulk is Run for calls that carry a body of some size, or are answered with one.
func (c *Conn) Bulk(size int, calls ...*Call) error {
	switch {
	case size <= LargeBody:
		return c.runIn(c.lanes.small, calls)
	case size <= hugeBody:
		return c.runIn(c.lanes.large, calls)
	}
	return c.runIn(c.lanes.huge, calls)
}

func (c *Conn) runIn(turns lane, calls []*Call) error {
	if c.Epoch() == 0 {
		return ErrDown
	}
	if turns == c.lanes.control {
		turns <- struct{}{} // a purge cannot go another way; the breaker bounds its wait
	} else if !turns.enter() {
		return ErrBusy
	}
	defer turns.leave()
	if err := c.exchange(calls); err != nil {
		return err
	}
	return firstError(calls)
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
