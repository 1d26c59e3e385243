package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

const (
	claimTime     = 3 * time.Second
	renewInterval = 500 * time.Millisecond
	// vacancyPoll is how often a node looks whether the claim has run out.
	vacancyPoll = 250 * time.Millisecond
	// retryAfter is longer than vacancyPoll, so that a node that has failed lets the others go first.
	retryAfter = 750 * time.Millisecond
)

var errNotReader = errors.New("another node reads the log, or no rule needs it")

// standForElection makes this node the reader whenever there is none, until the context ends.
func (f *Feed) standForElection(ctx context.Context) {
	pause := time.Duration(0)
	for f.electSoon.wait(ctx, pause) {
		pause = vacancyPoll
		if !f.isVacant() {
			continue
		}
		err := f.guarded(ctx, f.read)
		if ctx.Err() == nil && !errors.Is(err, errNotReader) {
			f.noteFailure(err)
			pause = retryAfter
		}
	}
}

// isVacant reports whether the rules need a reader and no node holds the claim.
func (f *Feed) isVacant() bool {
	rules := f.rules.Load()
	if rules.needs.None() {
		return false
	}
	if f.redis == nil {
		return true
	}
	held := redisconn.Command("exists", f.claimKey(rules.ruleSet))
	return f.redis.Send(redisconn.Control(held)) == nil && held.Val() == int64(0)
}

// noteFailure keeps an error for the status, and logs it. The same error again is logged only now and then.
func (f *Feed) noteFailure(err error) {
	f.mu.Lock()
	isRepeat := f.failure != nil && f.failure.Error() == err.Error()
	f.failure = err
	f.mu.Unlock()
	log := f.report.Log()
	if isRepeat {
		log = f.report.Quiet()
	}
	log.Warn("cannot read the log of Postgres: routes with table rules go to the backend until a node can; "+
		"run caddy redis-cache postgres check", zap.Error(err))
}

// claim is this node's right to be the reader of its rule set.
type claim struct {
	feed    *Feed
	ruleSet string
	renewed time.Time
}

// renew takes or keeps the claim for the node's current rule set. An error from Redis counts only once the last renewal
// has run out.
func (c *claim) renew() error {
	rules := c.feed.rules.Load()
	if rules.needs.None() {
		return errNotReader
	}
	if rules.ruleSet != c.ruleSet {
		c.release()
		c.ruleSet = rules.ruleSet
	}
	granted, err := c.hold(claimTime)
	switch {
	case err != nil && time.Since(c.renewed) < claimTime:
		return nil
	case err != nil:
		return fmt.Errorf("holding the reader's claim in Redis: %w", err)
	case !granted:
		return errNotReader
	}
	c.renewed = time.Now()
	return nil
}

// keep renews the claim until it is lost or the context ends.
func (c *claim) keep(ctx context.Context) error {
	for c.feed.renewSoon.wait(ctx, renewInterval) {
		if err := c.renew(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (c *claim) release() {
	if c.ruleSet != "" {
		_, _ = c.hold(0) // if this fails, the claim runs out by itself
	}
}

func (c *claim) hold(d time.Duration) (granted bool, _ error) {
	f := c.feed
	if f.redis == nil {
		return true, nil
	}
	left, err := f.redis.Claim(f.claimKey(c.ruleSet), f.node, d)
	return err == nil && left == 0, err
}

func (f *Feed) claimKey(ruleSet string) string { return f.redis.Own("postgres") + "reader:" + ruleSet }
