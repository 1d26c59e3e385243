// Package purger sends purges to a store: it counts them, repeats them for
// purge_again, and passes them on when a reload replaces the store.
package purger

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	// Repeats that fall due within one tick go out as one purge, which bounds their number.
	tick            = 50 * time.Millisecond
	maxTickNames    = 10_000
	longestRetire   = 5 * time.Minute
	longestShutdown = 10 * time.Second
)

// Purger lives as long as its store.
type Purger struct {
	Store  store.Store
	Report *telemetry.Telemetry
	// Successor returns the Purger of the config now running, or nil.
	Successor func() *Purger

	mu      sync.Mutex
	repeats map[due]*invalidate.Purge
	closed  atomic.Bool
}

type due struct {
	at   time.Time
	soft bool
}

// Apply purges a plan, and schedules its repeats.
func (p *Purger) Apply(plan invalidate.Plan, cause string, soft bool) error {
	for after, purge := range plan {
		if after > 0 && purge.Size() > 0 {
			p.repeat(due{time.Now().Add(after + tick).Truncate(tick), soft}, purge)
		}
	}
	return p.Purge(plan.Whole(cause, soft))
}

// Purge returns once the purge is final, or with store.ErrOwed.
func (p *Purger) Purge(purge *invalidate.Purge) error {
	if purge.Size() == 0 {
		return nil
	}
	notice := purge.Notice()
	for kind, count := range map[string]int{"key": len(notice.Keys), "group": len(notice.Groups), "route": len(notice.Routes)} {
		p.Report.Purges.WithLabelValues(kind).Add(float64(count))
	}
	if purge.All {
		p.Report.Purges.WithLabelValues("all").Inc()
	}
	p.Report.Log().Debug("purge", zap.Reflect("purge", notice))
	return p.send(purge)
}

// send also purges the store of the config now running, if that is another: a write may outlast a reload.
func (p *Purger) send(purge *invalidate.Purge) error {
	err := store.ErrOwed
	if !p.closed.Load() {
		err = p.Store.Purge(purge)
	}
	if successor := p.Successor(); successor != nil && successor != p {
		return successor.send(purge)
	}
	if err != nil && p.closed.Load() {
		p.Report.Log().Error("lost a purge: Redis could not be reached before shutdown, so its entries serve until their TTL", zap.Reflect("purge", purge.Notice()))
	}
	return err
}

func (p *Purger) repeat(when due, purge *invalidate.Purge) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.repeats == nil {
		p.repeats = map[due]*invalidate.Purge{}
	}
	if p.repeats[when] == nil {
		p.repeats[when] = &invalidate.Purge{Soft: when.soft, Cause: "purge_again"}
		time.AfterFunc(time.Until(when.at), func() { p.sendRepeats(func(d due) bool { return d == when }) })
	}
	if p.repeats[when].Merge(purge); p.repeats[when].Size() > maxTickNames {
		p.repeats[when].Widen()
	}
}

// sendRepeats sends the chosen repeats as one purge, which is soft only if they all are.
func (p *Purger) sendRepeats(chosen func(due) bool) {
	whole := &invalidate.Purge{Soft: true, Cause: "purge_again"}
	p.mu.Lock()
	for when, purge := range p.repeats {
		if chosen(when) {
			whole.Merge(purge)
			whole.Soft = whole.Soft && when.soft
			delete(p.repeats, when)
		}
	}
	p.mu.Unlock()
	whole.Tidy()
	_ = p.Purge(whole) // one that fails is owed
}

// Retire closes the store once the writes that use it have ended. Repeats still
// to come go to the successor when they are due.
func (p *Purger) Retire() {
	ctx, cancel := context.WithTimeout(context.Background(), longestRetire)
	defer cancel()
	_ = p.Store.Drain(ctx) // a later write's purge goes to the successor
	p.close()
}

// Shutdown closes the store, for a process that is ending. Repeats go out early rather than never.
func (p *Purger) Shutdown() {
	// The HTTP server has not waited for a write whose HTTP/2 client hung up.
	ctx, cancel := context.WithTimeout(context.Background(), longestShutdown)
	defer cancel()
	if p.Store.Drain(ctx) != nil {
		p.Report.Log().Error("stopping while a write is still at the backend: its purges are lost, so its entries serve until their TTL")
	}
	p.sendRepeats(func(due) bool { return true })
	p.close()
}

func (p *Purger) close() {
	p.closed.Store(true)
	for _, purge := range p.Store.Close() {
		_ = p.send(purge) // logged if it is lost
	}
}
