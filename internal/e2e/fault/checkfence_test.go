package fault

import (
	"maps"
	"testing"
)

func TestCheckerJudgesFences(t *testing.T) {
	commits := []Commit{{At: 15, Node: 0, Topic: "a", Version: 1}}
	answered := []Write{wrote(0, 10, 20, 1)}
	window := func(effects Effect, node int) []Window {
		return []Window{{Span: Span{5, 50}, Effects: effects, Node: node}}
	}
	type counts = map[Finding]int
	excused := counts{Unfenced: 1, DuringWrite: 1}
	for _, c := range []struct {
		name    string
		writes  []Write
		windows []Window
		read    Read
		want    counts
	}{
		{"old from before the commit", answered, nil, saw(1, 14, 18, 0), counts{DuringWrite: 1}},
		{"new after the commit", answered, nil, saw(1, 16, 18, 1), counts{}},
		{"old after the commit", answered, nil, saw(1, 16, 18, 0), counts{PastFence: 1}},
		{"old after the answer", answered, window(FenceLost, NoNode), saw(1, 21, 22, 0), counts{Stale: 1}},
		{"with Redis away", answered, window(FenceLost, NoNode), saw(1, 16, 18, 0), excused},
		{"with the reader cut off", answered, window(FenceLost, 1), saw(1, 16, 18, 0), counts{PastFence: 1}},
		{"with the writer paused", answered, window(RedisAway, 0), saw(1, 16, 18, 0), counts{PastFence: 1}},
		{"through a node that was starting", answered, window(Starting, 0), saw(1, 16, 18, 0), excused},
		{"long after the writer's death", nil, window(Starting, 0), saw(1, 90, 91, 0), counts{PastFence: 1}},
	} {
		got := Check(History{Reads: []Read{c.read}, Writes: c.writes, Commits: commits, Windows: c.windows}).Counts
		if !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
