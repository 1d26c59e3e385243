package fault

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// A cache that never hits breaks no promise. This file shows that a run was not like that.

const (
	fromMemory = "detail=memory"
	fromRedis  = "detail=redis"
)

// says reports whether Cache-Status has that whole part.
func (c Call) says(part string) bool { return strings.Contains(c.CacheStatus+";", " "+part+";") }

func countReads(h History, part string) (count int) {
	for _, r := range h.Reads {
		if r.says(part) {
			count++
		}
	}
	return count
}

func countWrites(h History) (requests, events int) {
	for _, w := range h.Writes {
		switch {
		case w.Node == NoNode:
			events++
		case w.Version > 0:
			requests++
		}
	}
	return requests, events
}

// awaitCoverage lets the load run on until each URL has been a hit and events have been acknowledged.
// On a slow machine chance may take too long to read a URL twice between its purges, so it helps.
func (s *system) awaitCoverage() {
	const leastEvents = 5
	hit := map[string]bool{}
	s.record(func(h *History) {
		for _, r := range h.Reads {
			hit[r.Name] = hit[r.Name] || r.says("hit")
		}
	})
	reader := &workload{system: s}
	for _, o := range s.api.reads {
		rig.Eventually(s.t, o.name()+" is a hit", func() bool { return hit[o.name()] || reader.read(0, o).says("hit") })
	}
	rig.Eventually(s.t, "events are acknowledged", func() (enough bool) {
		s.record(func(h *History) {
			_, events := countWrites(*h)
			enough = events >= leastEvents
		})
		return enough
	})
}

// awaitHit waits until a path is a hit on each node, and records those hits.
func (s *system) awaitHit(path string) {
	reader := &workload{system: s}
	for node := range s.nodes {
		rig.Eventually(s.t, path+" is a hit", func() bool {
			return reader.read(node, s.api.readsOf(path)[0]).says("hit")
		})
	}
}

func wantFencedReads(t *testing.T, h History) {
	if countReads(h, "detail=writing") == 0 {
		t.Error("no read met a fence")
	}
}

func wantShareOfHits(t *testing.T, h History) {
	for tier, leastPercent := range map[string]int{fromMemory: 10, fromRedis: 2} {
		if hits := countReads(h, tier); hits*100 < leastPercent*len(h.Reads) {
			t.Errorf("only %d of %d reads had %s, want %d%%", hits, len(h.Reads), tier, leastPercent)
		}
	}
}

func summary(h History, verdict Verdict) string {
	writes, events := countWrites(h)
	text := fmt.Sprintf("%d writes, %d events, %d reads", writes, events, len(h.Reads))
	for _, part := range []string{fromMemory, fromRedis, "collapsed", "detail=purged", "detail=writing", "fwd=bypass"} {
		text += fmt.Sprintf(", %d %s", countReads(h, part), part)
	}
	allowances := []Finding{
		DuringWrite, Unfenced, AfterDeath, LatePurge, LostRecord, GateClosed, NoSession, Disconnected,
	}
	for _, kind := range slices.Concat(Violations, allowances) {
		text += fmt.Sprintf("\n%8d %s", verdict.Counts[kind], kind)
	}
	return text
}
