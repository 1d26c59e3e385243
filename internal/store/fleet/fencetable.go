package fleet

import (
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// unlistedLife is how long another node's fence stands on when Redis no longer lists it and no message has lifted
// it. If Redis has only lost it, its node has raised it again by then.
const unlistedLife = time.Second

// fenceTable is the fences that this node knows of. It learns of other nodes' in two ways, in no certain
// order: by messages to its listener, and from the list that each heartbeat reads.
type fenceTable struct {
	standing store.Fences

	mu   sync.Mutex
	byID map[fenceID]*fence
	// lifted are the fences that were lifted since the heartbeat began. Its list may still have them.
	lifted map[fenceID]bool
}

type fence struct {
	expected *invalidate.Purge
	lift     func()
	// spelled is the expected purge as it is sent to the others. It is empty for another node's fence.
	spelled string
	// seen is when Redis was last known to have it, or for an own fence when it was sent. Guarded by the table's mu.
	seen time.Time
}

func (f *fence) isOwn() bool { return f.spelled != "" }

func newFenceTable() *fenceTable {
	return &fenceTable{byID: map[fenceID]*fence{}, lifted: map[fenceID]bool{}}
}

func (t *fenceTable) find(id fenceID) *fence {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byID[id]
}

func (t *fenceTable) addOwn(id fenceID, expected *invalidate.Purge, spelled string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byID[id] = &fence{expected: expected, lift: t.standing.Raise(expected), spelled: spelled}
}

func (t *fenceTable) noteSent(id fenceID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byID[id].seen = time.Now()
}

// addHeard takes another node's fence from a message.
func (t *fenceTable) addHeard(id fenceID, expected *invalidate.Purge) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.addLocked(id, expected)
}

// addListed takes another node's fence from the heartbeat's list.
func (t *fenceTable) addListed(id fenceID, expected *invalidate.Purge) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.lifted[id] {
		t.addLocked(id, expected)
	}
}

func (t *fenceTable) addLocked(id fenceID, expected *invalidate.Purge) {
	if t.byID[id] == nil {
		t.byID[id] = &fence{expected: expected, lift: t.standing.Raise(expected)}
	}
	t.byID[id].seen = time.Now()
}

func (t *fenceTable) remove(id fenceID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removeLocked(id)
}

// removeLifted removes another node's fence that Redis has dropped. This node's own stand until it lifts them.
func (t *fenceTable) removeLifted(id fenceID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.byID[id]; known == nil || !known.isOwn() {
		t.lifted[id] = true
		t.removeLocked(id)
	}
}

func (t *fenceTable) removeLocked(id fenceID) {
	if known := t.byID[id]; known != nil {
		known.lift()
		delete(t.byID, id)
	}
}

// beginBeat forgets the lifted fences. The list that the heartbeat is about to read cannot have them.
func (t *fenceTable) beginBeat() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.lifted)
}

// refresh takes a heartbeat's list, and drops the other nodes' fences that have been
// missing from it for unlistedLife. It returns the listed ones that the table lacks.
func (t *fenceTable) refresh(listed []fenceID, self string, asked time.Time) (unknown []fenceID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for _, id := range listed {
		switch {
		case id.node() == self || t.lifted[id]:
		case t.byID[id] == nil:
			unknown = append(unknown, id)
		default:
			t.byID[id].seen = now
		}
	}
	for id, each := range t.byID {
		if !each.isOwn() && asked.Sub(each.seen) > unlistedLife {
			t.removeLocked(id)
		}
	}
	return unknown
}

// unlisted returns this node's fences that were sent before a list was asked for, and are not in it.
func (t *fenceTable) unlisted(listed []fenceID, asked time.Time) (missing []fenceID) {
	isListed := make(map[fenceID]bool, len(listed))
	for _, id := range listed {
		isListed[id] = true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, each := range t.byID {
		if each.isOwn() && !each.seen.IsZero() && each.seen.Before(asked) && !isListed[id] {
			missing = append(missing, id)
		}
	}
	return missing
}
