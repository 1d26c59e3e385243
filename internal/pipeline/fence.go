package pipeline

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// fence keeps reads of what one write could purge away from the cache, until that is purged.
type fence struct {
	node  *node.Node
	scope *invalidate.Purge

	mu     sync.Mutex
	lifted bool
	undo   []func() // in reverse order
}

// raiseFence returns once the fence stands, unless that must wait for the end of a large body.
func (x *exchange) raiseFence(effects *effects) *fence {
	f := &fence{node: x.node}
	fenced := effects.purges.Fenced()
	if !fenced && !x.Verifies {
		return f
	}
	// A slow upload must hold no fence. A call in both directions has no end to wait for.
	duplex := strings.HasPrefix(x.r.Header.Get("Content-Type"), "application/grpc")
	if fenced && !duplex {
		x.load(keys.FromBody, x.MaxBody)
	}
	f.scope = x.scopeOf(effects)
	if x.Verifies {
		f.undo = append(f.undo, x.node.Store.ExpectPurge(f.scope))
	}
	switch {
	case !fenced:
	case duplex || x.bodyWhole || x.r.ContentLength == 0:
		f.raise()
	default:
		backend.BeforeLastByte(x.r, f.raise)
	}
	return f
}

// scopeOf is all that a write could purge: a value that only its response will give counts as any.
func (x *exchange) scopeOf(effects *effects) *invalidate.Purge {
	plan := invalidate.Plan{}
	effects.purges.Fire(plan, rules.Cause{Request: &x.request, Ahead: true})
	return plan.Whole("fence", false)
}

func (f *fence) raise() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lifted {
		return
	}
	lift := f.node.Store.Fence(f.scope)
	limit := time.AfterFunc(store.LongestFence, f.expire)
	f.undo = append(f.undo, lift, func() { limit.Stop() })
}

// expire purges, since the write may have committed. It purges again at its end.
func (f *fence) expire() {
	defer f.node.Telemetry.Recover()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.lifted {
		_ = f.node.Purger.Purge(f.scope) // one that fails is owed
		f.liftLocked()
	}
}

func (f *fence) lift() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.liftLocked()
}

func (f *fence) liftLocked() {
	for _, undo := range slices.Backward(f.undo) {
		undo()
	}
	f.undo = nil
	f.lifted = true
}

// isFenced reports whether a write that could purge the read's entry is under way.
func (x *exchange) isFenced() bool {
	if !x.route.Config.Fence || !x.node.Store.Fencing(x.node.Now()) {
		return false
	}
	x.route.Mark(x.query.Slots, x.values)
	for _, slot := range x.query.Slots {
		if x.node.Store.Fenced(slot.Key, slot.Marks) {
			return true
		}
	}
	x.query.Fence = groupFence{x.node.Store}
	return false
}

// groupFence is for the groups of an entry, which are known only once it is found.
type groupFence struct{ store.Fencer }

func (f groupFence) Covers(groups []string) bool { return f.Fenced("", groups) }
