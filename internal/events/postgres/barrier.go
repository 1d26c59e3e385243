package postgres

import (
	"context"
	"time"
)

// Await returns once all that was committed before now has been purged on each node. It waits for max_lag at most,
// and not at all while the feed is down. After any error the caller must purge the routes with table rules whole,
// since other nodes may still serve them.
func (f *Feed) Await(ctx context.Context) error {
	began := time.Now()
	if !f.holds(f.proof.Load(), began) || f.redisIsDown() {
		f.meter.countBarrier(barrierDown)
		return ErrDown
	}
	err := f.awaitBarrier(ctx, f.stamp(began))
	f.meter.timeBarrier(time.Since(began), err)
	return err
}

// awaitBarrier waits for the answer to a question that was asked at a time or later. Writes share both.
func (f *Feed) awaitBarrier(ctx context.Context, since stamp) error {
	ctx, cancel := context.WithTimeoutCause(ctx, f.rules.Load().maxLag, ErrLate)
	defer cancel()
	f.hasWaiters.Store(true)
	f.askSoon.raise()
	for {
		proof := f.proof.Load()
		switch {
		case proof.asked >= since:
			return nil
		case proof.asked == 0:
			return ErrDown
		}
		select {
		case <-proof.replaced:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (f *Feed) redisIsDown() bool { return f.redis != nil && f.redis.Epoch() == 0 }
