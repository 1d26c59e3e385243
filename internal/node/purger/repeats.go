package purger

import (
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	// Repeats that fall due within one tick go out as one purge, which bounds their number.
	tick         = 50 * time.Millisecond
	maxTickNames = 10_000

	repeatCause = "purge_again"
)

// due is the tick in which a repeat goes out. Soft repeats go apart from the others.
type due struct {
	at    time.Time
	soft  bool
	cause string
}

func dueAfter(delay time.Duration, soft bool) due {
	return dueAt(time.Now().Add(delay), soft, repeatCause)
}

func dueAt(at time.Time, soft bool, cause string) due {
	return due{at: at.Add(tick).Truncate(tick), soft: soft, cause: cause}
}

// repeats are the purges that are to be sent again.
type repeats struct {
	mu      sync.Mutex
	pending map[due]*repeat
	stopped bool
	sending sync.WaitGroup
}

type repeat struct {
	purge *invalidate.Purge
	timer *time.Timer
}

// add has a purge sent when it is due. It reports false after stop.
func (r *repeats) add(when due, purge *invalidate.Purge, send func(*invalidate.Purge)) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return false
	}
	if r.pending == nil {
		r.pending = map[due]*repeat{}
	}
	if r.pending[when] == nil {
		r.pending[when] = &repeat{
			purge: &invalidate.Purge{Soft: when.soft, Cause: when.cause},
			timer: time.AfterFunc(time.Until(when.at), func() { r.fire(when, send) }),
		}
	}
	r.pending[when].purge.Collect(purge, maxTickNames)
	return true
}

func (r *repeats) fire(when due, send func(*invalidate.Purge)) {
	r.mu.Lock()
	fired := r.pending[when]
	if fired == nil { // stop has taken it
		r.mu.Unlock()
		return
	}
	delete(r.pending, when)
	r.sending.Add(1)
	r.mu.Unlock()

	defer r.sending.Done()
	send(fired.purge)
}

// stop waits for the repeats that are on their way, and returns those that are not due yet.
func (r *repeats) stop() map[due]*invalidate.Purge {
	r.mu.Lock()
	unsent := map[due]*invalidate.Purge{}
	for when, each := range r.pending {
		each.timer.Stop()
		unsent[when] = each.purge
	}
	r.pending = nil
	r.stopped = true
	r.mu.Unlock()

	r.sending.Wait()
	return unsent
}

// merged makes one purge of repeats, which is soft only if they all are.
func merged(purges map[due]*invalidate.Purge) *invalidate.Purge {
	whole := &invalidate.Purge{Soft: true, Cause: repeatCause}
	for when, purge := range purges {
		whole.Merge(purge)
		whole.Soft = whole.Soft && when.soft
	}
	return whole
}
