package fault

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

func callAt(node int, start, end time.Duration, status int) Call {
	return Call{Span: Span{start, end}, Node: node, Status: status}
}

func wrote(node int, start, end time.Duration, version int) Write {
	return Write{Call: callAt(node, start, end, 200), Topic: "a", Version: version}
}

func saw(node int, start, end time.Duration, version int) Read {
	rows := []Row{{Topic: "a", Version: version}}
	return Read{Call: callAt(node, start, end, 200), Want: rows, Got: rows}
}

func wantFinding(t *testing.T, h History, want Finding) {
	t.Helper()
	counts := map[Finding]int{want: 1}
	delete(counts, "")
	verdict := Check(h)
	if !maps.Equal(verdict.Counts, counts) {
		t.Errorf("got %v, want %v", verdict.Counts, counts)
	}
	if described := len(verdict.Examples[want]) > 0; described != slices.Contains(Violations, want) {
		t.Errorf("examples: %v", verdict.Examples)
	}
}

func TestCheckerJudgesAge(t *testing.T) {
	cutOff := []Window{{Span: Span{5, 50}, Effects: CutOff | RedisAway, Node: 0}}
	away := []Window{{Span: Span{5, 50}, Effects: RedisAway, Node: NoNode}}
	first := []Write{wrote(0, 10, 20, 1)}
	signOut := []Write{wrote(0, 10, 20, 1)}
	signOut[0].SignsOut, signOut[0].Status = true, 401
	evicting := []Window{{Span: Span{5, 50}, Effects: SessionsLost, Node: NoNode}}
	copied := saw(1, 21, 22, 0)
	copied.CacheStatus = "hit; detail=memory"
	refused := []Write{{Call: Call{Gated: true, Status: 403}, Topic: "a"}}
	elsewhere := []Write{{Call: callAt(0, 1, 2, 200), Topic: "b", Version: 1}}
	nested := []Write{wrote(0, 12, 14, 2), wrote(1, 10, 99, 1)}
	overtaken := []Write{wrote(0, 30, 31, 1), wrote(1, 10, 40, 2)}
	for _, c := range []struct {
		name    string
		writes  []Write
		windows []Window
		read    Read
		want    Finding
	}{
		{"old before the write", first, nil, saw(1, 1, 9, 0), ""},
		{"new during the write", first, nil, saw(1, 12, 15, 1), ""},
		{"new after the write", first, nil, saw(1, 21, 22, 1), ""},
		{"old during the write", first, nil, saw(1, 19, 90, 0), DuringWrite},
		{"old after the write", first, nil, saw(1, 21, 22, 0), Stale},
		{"old after a write that was refused", refused, nil, saw(1, 21, 22, 0), ""},
		{"old after another topic's write", elsewhere, nil, saw(1, 21, 22, 0), ""},
		{"a write in progress hides no finished one", nested, nil, saw(2, 21, 22, 0), Stale},
		{"a gap in the versions hides none", []Write{wrote(0, 10, 20, 3)}, nil, saw(1, 21, 22, 1), Stale},
		{"a later version that began earlier", overtaken, nil, saw(2, 21, 22, 0), DuringWrite},

		{"elsewhere while the writer is cut off", first, cutOff, saw(1, 30, 31, 0), LatePurge},
		{"on the cut-off writer itself", first, cutOff, saw(0, 30, 31, 0), Stale},
		{"once the writer is back", first, cutOff, saw(1, 51, 52, 0), Stale},
		{"a write from before the cut", []Write{wrote(0, 1, 4, 1)}, cutOff, saw(1, 30, 31, 0), Stale},
		{"on a cut-off reader", []Write{wrote(1, 10, 20, 1)}, cutOff, saw(0, 30, 31, 0), Stale},
		{"a late write hides no timely one", []Write{first[0], wrote(2, 22, 24, 2)}, cutOff, saw(1, 30, 31, 0), Stale},
		{"an acknowledged event", []Write{wrote(NoNode, 10, 20, 1)}, cutOff, saw(1, 30, 31, 0), Stale},
		{"while Redis is away for all", first, away, saw(1, 30, 31, 0), Stale},

		{"a copy after a sign-out", signOut, nil, copied, Stale},
		{"a copy after a sign-out while Redis evicts", signOut, evicting, copied, LostRecord},
		{"no copy after a sign-out while Redis evicts", signOut, evicting, saw(1, 21, 22, 0), Stale},
		{"a copy after a write while Redis evicts", first, evicting, copied, Stale},
	} {
		t.Run(c.name, func(t *testing.T) {
			wantFinding(t, History{Reads: []Read{c.read}, Writes: c.writes, Windows: c.windows}, c.want)
		})
	}
}

func TestCheckerJudgesEveryRow(t *testing.T) {
	rows := []Row{{Topic: "b", Version: 9}, {Topic: "a"}}
	read := Read{Call: callAt(1, 30, 31, 200), Want: rows, Got: rows}
	wantFinding(t, History{Reads: []Read{read}, Writes: []Write{wrote(0, 10, 20, 1)}}, Stale)
}

func TestCheckerJudgesOwners(t *testing.T) {
	shared := Row{Topic: "class"}
	mine, theirs := Row{Topic: "account:1"}, Row{Topic: "account:2"}
	for name, got := range map[string][]Row{
		"swapped":    {shared, theirs},
		"added":      {shared, mine, theirs},
		"missing":    {shared},
		"reordered":  {mine, shared},
		"unreadable": nil,
	} {
		t.Run(name, func(t *testing.T) {
			read := Read{Call: callAt(0, 1, 2, 200), Want: []Row{shared, mine}, Got: got}
			wantFinding(t, History{Reads: []Read{read}}, Foreign)
		})
	}
}

func TestCheckerJudgesStatuses(t *testing.T) {
	until := func(end time.Duration, effects Effect, node int) Window {
		return Window{Span: Span{1, end}, Effects: effects, Node: node}
	}
	for _, c := range []struct {
		name   string
		status int
		gated  bool
		window Window
		want   Finding
	}{
		{"a gate with Redis away", 503, true, until(9, RedisAway, NoNode), GateClosed},
		{"a gate once Redis is back", 503, true, until(4, RedisAway, NoNode), WrongStatus},
		{"a gate while another node is cut off", 503, true, until(9, RedisAway, 1), WrongStatus},
		{"a gate under another fault", 503, true, until(9, SessionsLost, 0), WrongStatus},
		{"a gate's 502", 502, true, until(9, RedisAway, 0), WrongStatus},
		{"no gate with Redis away", 503, false, until(9, RedisAway, 0), WrongStatus},
		{"a lost session", 401, true, until(9, SessionsLost, 0), NoSession},
		{"an unreadable session taken for none", 401, true, until(9, RedisAway, 0), WrongStatus},
		{"no answer in a reload", 0, false, until(9, Disconnects, 0), Disconnected},
		{"no answer with Redis away", 0, false, until(9, RedisAway, 0), WrongStatus},
	} {
		t.Run(c.name, func(t *testing.T) {
			call := callAt(0, 5, 6, c.status)
			call.Gated = c.gated
			wantFinding(t, History{Reads: []Read{{Call: call}}, Windows: []Window{c.window}}, c.want)
			wantFinding(t, History{Writes: []Write{{Call: call}}, Windows: []Window{c.window}}, c.want)
		})
	}
}

func TestCheckerCountsAllAndDescribesSome(t *testing.T) {
	verdict := Check(History{
		Reads:   slices.Repeat([]Read{saw(1, 21, 22, 0)}, 100),
		Writes:  []Write{wrote(0, 10, 20, 1)},
		Windows: []Window{{Span: Span{1, 12}, Fault: "flush", Node: NoNode}},
	})
	examples := verdict.Examples[Stale]
	if verdict.Counts[Stale] != 100 || len(examples) != examplesKept || !strings.Contains(examples[0], "during flush") {
		t.Errorf("got %v", verdict)
	}
}
