package postgres

import (
	"context"
	"time"
)

// Await is the barrier. It returns once all that was committed before now has been purged on each node. It waits for
// max_lag at most, and not at all while the feed is down. After any error the caller must purge all routes with table
// rules, since other nodes may still serve them.
func (f *Feed) Await(ctx context.Context) error {
	began := time.Now()
	if !f.holds(f.proof.Load(), began) || f.redisIsDown() {
		f.meter.countBarrier(barrierDown)
		return errDown
	}
	err := f.awaitBarrier(ctx, f.stamp(began))
	f.meter.timeBarrier(time.Since(began), err)
	return err
}

// awaitBarrier waits for a proof that was asked for at the given time or later. Writes that wait together share it.
func (f *Feed) awaitBarrier(ctx context.Context, since stamp) error {
	ctx, cancel := context.WithTimeoutCause(ctx, f.rules.Load().maxLag, errLate)
	defer cancel()
	f.hasWaiters.Store(true)
	f.askSoon.raise()
	for {
		proof := f.proof.Load()
		switch {
		case proof.asked >= since:
			return nil
		case proof.asked == 0:
			return errDown
		}
		select {
		case <-proof.replaced:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (f *Feed) redisIsDown() bool { return f.redis != nil && f.redis.Epoch() == 0 }
