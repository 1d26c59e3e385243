package fleet

import (
	"context"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// maxExpectedNames keeps the register small, since each purge reads all of it.
const maxExpectedNames = 64

// expected spells what this node's long writes could purge. It includes a write
// two permits before it counts as long, so that all nodes have read of it by then.
func (f *Fleet) expected() string {
	expected := f.writes.Expected(time.Now().Add(2*memoryPermit - store.ShortWrite))
	if expected.Size() == 0 {
		return ""
	}
	return spellExpected(expected, maxExpectedNames)
}

// AwaitWritesTo implements store.WriteTracker for all nodes.
func (f *Fleet) AwaitWritesTo(ctx context.Context, key string, marks ...[]string) error {
	f.awaitingWrites.Add(1)
	defer f.awaitingWrites.Add(-1)
	asked := f.Clock(time.Now()).UnixMilli()
	var judged *register
	return store.Until(ctx, func() bool {
		r := f.latest.Load()
		if r == judged || r.now <= asked {
			return false
		}
		judged = r
		onlyLongWrites := r.left(asked, store.ShortWrite) <= 0
		for _, m := range r.live() {
			if m.quiet < asked && (!onlyLongWrites || m.expectsToPurge(key, marks)) {
				return false
			}
		}
		return true
	})
}

func (m member) expectsToPurge(key string, marks [][]string) bool {
	return m.expected != "" && invalidate.ParseNotice(m.expected).Purge().Covers(key, marks...)
}
