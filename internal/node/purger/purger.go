// Package purger sends purges to a store: it counts them, repeats those that may have
// come too early, and passes them on when a reload replaces the store.
package purger

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	longestRetire   = 5 * time.Minute
	longestShutdown = 10 * time.Second
)

// uncommittedDelays are when the purge of a write that may commit later is repeated.
var uncommittedDelays = [...]time.Duration{time.Second, 5 * time.Second, 30 * time.Second}

// Purger sends the purges of one store, and lives as long as that does.
type Purger struct {
	Store  store.Store
	Report *telemetry.Telemetry
	// Successor returns the Purger of the config now running, or nil.
	Successor func() *Purger

	repeats repeats
	closed  atomic.Bool
}

// Apply purges a plan, and schedules its repeats.
func (p *Purger) Apply(plan invalidate.Plan, cause string, soft bool) error {
	for after, purge := range plan {
		if after > 0 {
			p.repeat(dueAfter(after, soft), purge)
		}
	}
	return p.Purge(plan.Whole(cause, soft))
}

// ApplyUncommitted is Apply for a write that may yet commit, such as one that was only accepted or never answered.
// All of its purge is repeated after 1, 5 and 30 s.
func (p *Purger) ApplyUncommitted(plan invalidate.Plan, cause string, soft bool) error {
	whole := plan.Whole(cause, soft)
	for _, after := range uncommittedDelays {
		p.repeat(dueAfter(after, soft), whole)
	}
	return p.Apply(plan, cause, soft)
}

// ApplyAt is Apply for a hard purge that goes out at a later time. Like a repeat, it outlasts a reload.
func (p *Purger) ApplyAt(at time.Time, plan invalidate.Plan, cause string) {
	p.repeat(dueAt(at, false, cause), plan.Whole(cause, false))
	for after, purge := range plan {
		if after > 0 {
			p.repeat(dueAt(at.Add(after), false, repeatCause), purge)
		}
	}
}

// Purge returns once the purge is final, or with store.ErrOwed.
func (p *Purger) Purge(purge *invalidate.Purge) error {
	if purge.Size() == 0 {
		return nil
	}
	notice := purge.Notice()
	p.count(notice)
	p.Report.Log().Debug("purge", zap.Reflect("purge", notice))
	return p.send(purge)
}

func (p *Purger) count(notice *invalidate.Notice) {
	p.Report.Purges.WithLabelValues("key").Add(float64(len(notice.Keys)))
	p.Report.Purges.WithLabelValues("group").Add(float64(len(notice.Groups)))
	p.Report.Purges.WithLabelValues("route").Add(float64(len(notice.Routes)))
	if notice.All {
		p.Report.Purges.WithLabelValues("all").Inc()
	}
}

// send also purges the store of the config now running, if that is another: a write may outlast a reload.
func (p *Purger) send(purge *invalidate.Purge) error {
	err := store.ErrOwed
	if !p.closed.Load() {
		err = p.Store.Purge(purge)
	}
	if successor := p.successor(); successor != nil {
		return successor.send(purge)
	}
	if err != nil && p.closed.Load() {
		p.Report.Log().Error(
			"lost a purge: Redis could not be reached before shutdown; "+
				"the next node to reach it purges this one's routes",
			zap.Reflect("purge", purge.Notice()))
	}
	return err
}

// successor is the Purger that has replaced this one, or nil.
func (p *Purger) successor() *Purger {
	if successor := p.Successor(); successor != p {
		return successor
	}
	return nil
}

// repeat schedules a purge. If this Purger has stopped, its successor does; if there is none, the purge is dropped.
func (p *Purger) repeat(when due, purge *invalidate.Purge) {
	if purge.Size() == 0 || p.repeats.add(when, purge, p.sendRepeat) {
		return
	}
	if successor := p.successor(); successor != nil {
		successor.repeat(when, purge)
	}
}

func (p *Purger) sendRepeat(purge *invalidate.Purge) {
	defer p.Report.Recover()
	purge.Bound(maxTickNames)
	_ = p.Purge(purge) // one that fails is owed
}

// Retire closes the store once the writes that use it have ended. Repeats still to come
// go to the successor, or go out early if there is none.
func (p *Purger) Retire() {
	ctx, cancel := context.WithTimeout(context.Background(), longestRetire)
	defer cancel()
	_ = p.Store.Drain(ctx) // a later write's purge goes to the successor
	pending := p.repeats.stop()
	if p.successor() == nil {
		p.sendRepeat(merged(pending))
	}
	for when, purge := range pending {
		p.repeat(when, purge)
	}
	p.close()
}

// Shutdown closes the store, for a process that is ending. Repeats go out early rather than never.
func (p *Purger) Shutdown() {
	// Caddy's server does not wait for a write whose HTTP/2 client has hung up, so one may still be open.
	ctx, cancel := context.WithTimeout(context.Background(), longestShutdown)
	defer cancel()
	if p.Store.Drain(ctx) != nil {
		p.Report.Log().Error("stopping while a write is still at the backend: " +
			"another node, or the next to start, purges this one's routes in 10 s")
	}
	p.sendRepeat(merged(p.repeats.stop()))
	p.close()
}

func (p *Purger) close() {
	p.closed.Store(true)
	for _, purge := range p.Store.Close() {
		_ = p.send(purge) // logged if it is lost
	}
}
