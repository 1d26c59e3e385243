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

// countFailure notes a round trip that began at a time and failed. Those that fail together count as one,
// or else the busier a node is, the shorter a stall would open its breaker.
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

// LongestSilence is the longest time between two answers since it was last called.
// Redis has had no longer outage, however late any one call was.
func (c *Conn) LongestSilence() time.Duration { return time.Duration(c.longestSilence.Swap(0)) }

// Restore closes the breaker, unless a server that the survey does not know has been used since it began.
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

// Update is Restore for a survey that continues the known one. It leaves an open breaker open.
func (c *Conn) Update(survey *Survey, epoch uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known = survey
	if old := c.Epoch(); old != 0 {
		c.epoch.CompareAndSwap(old, epoch)
	}
}

// meet opens the breaker unless the server is a known primary.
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
