package redisconn

import (
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
)

// failuresToTrip lets a short stall pass without sending all traffic to the backend.
const failuresToTrip = 3

// ErrDown says that Redis was not asked, or that its answer cannot be trusted.
var ErrDown = errors.New("redis is unavailable")

var errNewHistory = errors.New("redis has restarted or failed over")

// Epoch names the history of the data that Redis holds. It is 0 while the breaker is open.
func (c *Conn) Epoch() uint64 { return c.epoch.Load() }

// Trip opens the breaker: calls fail at once until Restore.
func (c *Conn) Trip(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trip(cause)
}

func (c *Conn) trip(cause error) {
	if c.epoch.Swap(0) == 0 {
		return
	}
	c.downSince = time.Now()
	c.Report.RedisUp.Set(0)
	c.Report.Quiet().Warn("lost Redis: requests go to the backend", zap.Error(cause))
	select {
	case c.tripped <- struct{}{}:
	default:
	}
}

// Tripped signals that the breaker has opened.
func (c *Conn) Tripped() <-chan struct{} { return c.tripped }

// DownSince is when the breaker last opened.
func (c *Conn) DownSince() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.downSince
}

// countFailure counts a failed round trip towards opening the breaker. Those that overlap in time count as one.
// Otherwise a single short stall would open the breaker of a busy node.
func (c *Conn) countFailure(began time.Time, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if began.Before(c.lastFailure) {
		return
	}
	c.lastFailure = time.Now()
	if c.failures.Add(1) >= failuresToTrip {
		c.trip(cause)
	}
}

// noteAnswer is called for each round trip that Redis has answered.
func (c *Conn) noteAnswer() {
	now := int64(time.Since(c.created))
	silence := now - c.lastAnswer.Swap(now)
	for {
		longest := c.longestSilence.Load()
		if silence <= longest || c.longestSilence.CompareAndSwap(longest, silence) {
			return
		}
	}
}

// LongestSilence is the longest time between any two answers of Redis since it was last called.
// It bounds the length of an outage better than one call's delay does, which may be this node's own fault.
func (c *Conn) LongestSilence() time.Duration { return time.Duration(c.longestSilence.Swap(0)) }

// Restore closes the breaker. It fails if, since the survey began, a call has gone to a server that is not in it.
func (c *Conn) Restore(survey *Survey, epoch uint64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known = survey
	isStranger := func(s server) bool { return !survey.knows(s) }
	if slices.ContainsFunc(c.met, isStranger) || survey.lostAWitness() {
		c.trip(errNewHistory)
		return errNewHistory
	}
	c.epoch.Store(epoch)
	c.failures.Store(0)
	c.Report.RedisUp.Set(1)
	return nil
}

// Update adopts a survey that shows the same data as the last one. It leaves an open breaker open.
func (c *Conn) Update(survey *Survey, epoch uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known = survey
	if old := c.Epoch(); old != 0 {
		c.epoch.CompareAndSwap(old, epoch)
	}
}

// meet notes a server that calls are about to use, and opens the breaker unless it is a known primary.
func (c *Conn) meet(s server) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.met, s) {
		c.met = append(c.met, s)
	}
	if !c.known.knows(s) {
		c.trip(errNewHistory)
	}
}
