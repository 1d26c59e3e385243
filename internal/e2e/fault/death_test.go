package fault

import (
	"net/http"
	"testing"
	"time"
)

// memoPath has no fence, and is written only by a node that dies before its answer.
const memoPath = "/memo"

// crash kills a node while the backend has committed two writes through it: one with a fence, and one without.
// It returns once each node has the second, or should have. So no other fault can purge that in the meantime.
func (s *system) crash(node int) {
	s.awaitHit(noticePath)
	s.awaitHit(memoPath)
	s.commitUnanswered(node, noticePath)
	version := s.commitUnanswered(node, memoPath)
	s.nodes[node].Kill()
	orphan := Commit{At: s.now(), Node: node, Topic: memoPath, Version: version}
	s.record(func(h *History) { h.Orphans = append(h.Orphans, orphan) })
	s.nodes[node].Restart(s.t)

	reader := &workload{system: s}
	memo := s.api.readsOf(memoPath)[0]
	for node := range s.nodes {
		for {
			read := reader.read(node, memo)
			if read.Start > orphan.At+purgeAfterDeath || len(read.Got) == 1 && read.Got[0].Version == version {
				break
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (b *backend) commitMemoAndHang(_ http.ResponseWriter, r *http.Request) {
	b.held <- b.raise(memoPath)
	<-r.Context().Done()
}

func TestCheckerJudgesTheWritesOfADeadNode(t *testing.T) {
	const late = 10 + purgeAfterDeath + 1
	orphans := []Commit{{At: 10, Topic: "a", Version: 1}}
	for name, c := range map[string]struct {
		read Read
		want Finding
	}{
		"old before the death":   {saw(1, 8, 9, 0), ""},
		"old soon after":         {saw(1, 11, 12, 0), AfterDeath},
		"old past the allowance": {saw(1, late, late, 0), LostPurge},
		"new past the allowance": {saw(1, late, late, 1), ""},
	} {
		t.Run(name, func(t *testing.T) { wantFinding(t, History{Reads: []Read{c.read}, Orphans: orphans}, c.want) })
	}
}
