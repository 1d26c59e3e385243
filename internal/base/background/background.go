// Package background owns the goroutines that outlive a request.
package background

import (
	"context"
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
)

// Group runs tasks until it is stopped. A task's panic is logged, and ends that task alone.
type Group struct {
	telemetry *telemetry.Telemetry
	ctx       context.Context
	cancel    context.CancelFunc

	mu    sync.Mutex // orders Go and Cancel, so that no task starts during Wait
	tasks sync.WaitGroup
}

// NewGroup makes an empty Group.
func NewGroup(telemetry *telemetry.Telemetry) *Group {
	ctx, cancel := context.WithCancel(context.Background())
	return &Group{telemetry: telemetry, ctx: ctx, cancel: cancel}
}

// Context ends when the group is cancelled. Each task must end soon after it.
func (g *Group) Context() context.Context { return g.ctx }

// Go starts a task, unless the group has been cancelled.
func (g *Group) Go(task func()) (started bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.tasks.Go(func() {
		defer g.telemetry.Recover()
		task()
	})
	return true
}

// Cancel asks the tasks to end.
func (g *Group) Cancel() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cancel()
}

// Stop cancels the tasks, and waits for their end.
func (g *Group) Stop() {
	g.Cancel()
	g.tasks.Wait()
}

// Sleep reports whether the time has passed before the context ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
