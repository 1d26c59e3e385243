package fleet

import (
	"maps"
	"slices"
	"time"
)

const (
	// shortestSettle lets a node that started during the outage, and so is in no register, find Redis too.
	shortestSettle = 2 * beatInterval
	longestSettle  = 3 * time.Second
)

// settling is the time after an outage in which another node may still owe a purge.
type settling struct {
	since int64 // when it began, by Redis's clock
	began time.Time
	nodes []string
}

// beginSettling lists the nodes to hear from: those alive when this one last reached Redis, or since.
func (f *Fleet) beginSettling(before, now *register) {
	if !f.joined && !f.sawOutage {
		return // an ordinary start
	}
	nodes := slices.Collect(maps.Keys(before.live()))
	for node, m := range now.members {
		if before.left(m.seen, memoryPermit) > 0 {
			nodes = append(nodes, node)
		}
	}
	if f.settling != nil {
		nodes = append(nodes, f.settling.nodes...)
	}
	slices.Sort(nodes)
	f.settling = &settling{since: now.now, began: time.Now(), nodes: slices.Compact(nodes)}
}

// settled reports whether this node may use the cache again, and ends the settling if so.
func (f *Fleet) settled(now *register) bool {
	if f.settling == nil {
		return true
	}
	waited := time.Since(f.settling.began)
	if waited < shortestSettle || waited < longestSettle && f.othersMayOwe(now) {
		return false
	}
	f.settling = nil
	f.conn.Report.Quiet().Info("Redis is back: the cache is in use again")
	return true
}

// othersMayOwe reports whether some node has not said, since the settling began, that it owes nothing.
func (f *Fleet) othersMayOwe(now *register) bool {
	nodes := slices.AppendSeq(slices.Clone(f.settling.nodes), maps.Keys(now.live()))
	return slices.ContainsFunc(nodes, func(node string) bool {
		return node != f.node && now.members[node].clean < f.settling.since
	})
}
