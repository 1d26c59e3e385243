package redisconn

import (
	"errors"
	"time"
)

// LargeBody is the largest body that a Read gets in a batch. A larger one takes a turn in a lane.
const LargeBody = 64 << 10

const (
	hugeBody = 512 << 10

	controlAtOnce = 32
	// Redis does one thing at a time, so these limits bound how long a purge or a heartbeat waits behind fills.
	smallAtOnce = 32
	largeAtOnce = 4
	hugeAtOnce  = 2
	listsAtOnce = 4

	// timePerByte is how slowly a Redis that is short of CPU moves a body: 10 MB a second.
	timePerByte = 100 * time.Nanosecond

	// longestTurnWait is how long a request waits for its lane. It is well within a fill's lease.
	longestTurnWait = 1500 * time.Millisecond
)

// ErrBusy says that Redis was not asked, because this node has too many such calls on their way. It is no outage.
var ErrBusy = errors.New("too many calls are waiting for Redis")

// lane lets a few round trips run at once, in the order of their arrival.
type lane chan struct{}

// lanes keep calls apart by the size of their bodies, so that a small one never waits for a large one.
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

// sendControl waits for a turn however long that takes, since a purge has no other way to go.
// If Redis hangs, the breaker opens and ends the wait.
func (c *Conn) sendControl(r Request) error {
	c.lanes.control <- struct{}{}
	defer c.lanes.control.leave()
	return c.sendAlone(r)
}

// sendInLane gives up with ErrBusy if no turn comes soon. The size is the work that the request makes for Redis.
func (c *Conn) sendInLane(turns lane, size int, r Request) error {
	if !turns.enter() {
		return ErrBusy
	}
	defer turns.leave()
	c.bodyBytes.Add(int64(size))
	defer c.bodyBytes.Add(-int64(size))
	return c.sendAlone(r)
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
