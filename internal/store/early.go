package store

import (
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// NotePurge tells the open writes of a purge that has reached this node.
//
// The feed can purge for a commit before the write that made it has been answered. A backend that keeps a copy of a
// table, as of its permissions, drops that copy only after the commit, and a fill in between stores the old answer.
// So each open write remembers the routes that the fall-back for tables has purged, and purges them again at its end.
func (w *Writes) NotePurge(purge *invalidate.Purge) {
	if !purge.TableFallBack {
		return
	}
	isNoRoute := func(mark invalidate.Mark) bool { return mark.Kind != invalidate.OfRoute }
	routes := &invalidate.Purge{Marks: slices.DeleteFunc(slices.Clone(purge.Marks), isNoRoute), Spared: purge.Spared}
	w.mu.Lock()
	defer w.mu.Unlock()
	for write := range w.open {
		write.purgedEarly.Merge(routes)
		write.purgedEarly.Tidy()
	}
}

// TakePurgedEarly returns what the fall-back for tables has purged since the write began, or since the last call.
func (w *OpenWrite) TakePurgedEarly() *invalidate.Purge {
	w.writes.mu.Lock()
	defer w.writes.mu.Unlock()
	taken := w.purgedEarly
	w.purgedEarly = invalidate.Purge{}
	return &taken
}
