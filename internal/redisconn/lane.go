package redisconn

import (
	"errors"
	"time"
)

// LargeBody is the most bytes of a body that a call may carry, or be answered with, outside Bulk.
const LargeBody = 64 << 10

const (
	hugeBody = 512 << 10

	// Redis does one thing at a time, so these few bound what a purge or a heartbeat can find ahead of it.
	largeAtOnce = 4
	hugeAtOnce  = 2

	// longestTurnWait is well within a fill's lease.
	longestTurnWait = 1500 * time.Millisecond
)

// ErrBusy says that Redis was not asked, because this node has too many bodies on their way. It is no outage.
var ErrBusy = errors.New("too many large bodies are waiting for Redis")

// lane lets a few round trips run at once, in the order of their arrival.
type lane chan struct{}

// Bulk is Run for calls that carry a body of some size, or are answered with one. Large bodies take turns, so that
// they delay nothing but each other.
func (c *Conn) Bulk(size int, calls ...*Call) error {
	if size <= LargeBody {
		return c.Run(calls...)
	}
	turns := c.large
	if size > hugeBody {
		turns = c.huge
	}
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
		return c.Run(calls...)
	case <-time.After(longestTurnWait):
		return ErrBusy
	}
}
