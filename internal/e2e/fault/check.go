package fault

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Finding is what the checker makes of a call that is not plainly right.
type Finding string

// The violations.
const (
	Stale       Finding = "stale read"
	PastFence   Finding = "stale read after a fenced commit"
	LostPurge   Finding = "stale read long after its writer's node died"
	Foreign     Finding = "another's response"
	WrongStatus Finding = "error of the cache's making"
)

// The allowances: the stated limits, and what a fault does to any proxy.
const (
	DuringWrite  Finding = "old value during a write"
	Unfenced     Finding = "old value after a commit with Redis away"
	AfterDeath   Finding = "old value soon after its writer's node died"
	LatePurge    Finding = "late purge of a cut-off node"
	LostRecord   Finding = "copy of credentials whose record Redis has just lost"
	GateClosed   Finding = "503 of a gate with Redis away"
	NoSession    Finding = "401 for a session that Redis lost"
	Disconnected Finding = "no answer from a reloading or restarting node"
)

// Violations are the findings that fail a run.
var Violations = []Finding{Stale, PastFence, LostPurge, Foreign, WrongStatus}

// Verdict counts the findings, and describes the first few of each violation.
type Verdict struct {
	Counts   map[Finding]int
	Examples map[Finding][]string
}

const examplesKept = 8

type checker struct {
	Verdict
	windows []Window
	writes  map[string][]loggedWrite // By topic, in the order of their versions.
	commits map[string][]Commit      // The same.
	orphans []Commit
}

type loggedWrite struct {
	Write
	firstStart time.Duration // Of this write and all after it.
}

// Check judges a history. Each call is one violation at most.
func Check(h History) Verdict {
	c := checker{
		Verdict: Verdict{Counts: map[Finding]int{}, Examples: map[Finding][]string{}},
		windows: h.Windows,
		writes:  logByTopic(h.Writes),
		commits: commitsByTopic(h.Commits),
		orphans: h.Orphans,
	}
	for _, w := range h.Writes {
		c.checkStatus(w.Call)
	}
	for _, r := range h.Reads {
		if c.checkStatus(r.Call) && c.checkOwner(r) && c.checkFence(r) && c.checkDeaths(r) {
			c.checkAge(r)
		}
	}
	return c.Verdict
}

func logByTopic(writes []Write) map[string][]loggedWrite {
	logs := map[string][]loggedWrite{}
	for _, w := range writes {
		if w.Version > 0 {
			logs[w.Topic] = append(logs[w.Topic], loggedWrite{w, w.Start})
		}
	}
	for _, log := range logs {
		slices.SortFunc(log, func(a, b loggedWrite) int { return cmp.Compare(a.Version, b.Version) })
		for i := len(log) - 2; i >= 0; i-- {
			log[i].firstStart = min(log[i].firstStart, log[i+1].firstStart)
		}
	}
	return logs
}

// checkStatus reports whether the answer is one that the backend gives.
func (c *checker) checkStatus(call Call) bool {
	switch {
	case call.succeeded(), call.Gated && call.Status == http.StatusForbidden:
		return true
	case call.Gated && call.Status == http.StatusServiceUnavailable && c.under(RedisAway, call):
		c.Counts[GateClosed]++
	case call.Gated && call.Status == http.StatusUnauthorized && c.under(SessionsLost, call):
		c.Counts[NoSession]++
	case call.Status == 0 && c.under(Disconnects, call):
		c.Counts[Disconnected]++
	default:
		c.violation(WrongStatus, call.Span, call.String())
	}
	return false
}

func (c *checker) under(effect Effect, call Call) bool {
	return slices.ContainsFunc(c.windows, func(w Window) bool { return w.causes(effect, call.Node, call.Span) })
}

// checkOwner is the first promise: the rows are this request's and this viewer's, all and only.
func (c *checker) checkOwner(r Read) bool {
	own := slices.EqualFunc(r.Got, r.Want, func(got, want Row) bool { return got.Topic == want.Topic })
	if !own {
		c.violation(Foreign, r.Span, fmt.Sprintf("%s\n\tgot %v, want %v", r.Call, topics(r.Got), topics(r.Want)))
	}
	return own
}

func topics(rows []Row) []string {
	var names []string
	for _, row := range rows {
		names = append(names, row.Topic)
	}
	return names
}

// checkAge is the second promise: a read lacks no write that was answered before it began.
func (c *checker) checkAge(r Read) {
	var allowance Finding
	for _, row := range r.Got {
		log := c.writes[row.Topic]
		firstMissed, _ := slices.BinarySearchFunc(log, row.Version+1, func(w loggedWrite, version int) int {
			return cmp.Compare(w.Version, version)
		})
		for _, w := range log[firstMissed:] {
			if w.firstStart > r.End {
				break
			}
			switch {
			case w.overlaps(r.Span):
				allowance = cmp.Or(allowance, DuringWrite)
			case w.Start > r.End:
			case c.late(w.Write, r):
				allowance = LatePurge
			case c.recordLost(w.Write, r):
				allowance = LostRecord
			default:
				description := fmt.Sprintf("%s\n\tsaw %s at version %d, after version %d of\n\t%s",
					r.Call, row.Topic, row.Version, w.Version, w.Call)
				c.violation(Stale, Span{w.Start, r.End}, description)
				return
			}
		}
	}
	if allowance != "" {
		c.Counts[allowance]++
	}
}

// late holds if the write's node was cut off, and another node was read before it was back.
func (c *checker) late(w Write, r Read) bool {
	return r.Node != w.Node && slices.ContainsFunc(c.windows, func(window Window) bool {
		return window.Node == w.Node && window.causes(CutOff, w.Node, w.Span) && window.overlaps(r.Span)
	})
}

// recordLost holds for a memory copy after a sign-out, while Redis is losing keys. Without the record of the
// credentials, the sign-out tells no node, and each drops its copies only when Redis reports that loss.
func (c *checker) recordLost(w Write, r Read) bool {
	fromMemory := strings.Contains(r.CacheStatus, "detail=memory")
	return w.SignsOut && fromMemory && r.Start < w.End+time.Second && c.under(SessionsLost, w.Call)
}

func (c *checker) violation(kind Finding, span Span, description string) {
	c.Counts[kind]++
	if len(c.Examples[kind]) == examplesKept {
		return
	}
	lines := []string{description}
	for _, w := range c.windows {
		if w.overlaps(span) {
			lines = append(lines, "during "+w.String())
		}
	}
	c.Examples[kind] = append(c.Examples[kind], strings.Join(lines, "\n\t"))
}
