package fault

import (
	"cmp"
	"fmt"
	"slices"
)

func commitsByTopic(commits []Commit) map[string][]Commit {
	logs := map[string][]Commit{}
	for _, commit := range commits {
		logs[commit.Topic] = append(logs[commit.Topic], commit)
	}
	for _, log := range logs {
		slices.SortFunc(log, func(a, b Commit) int { return cmp.Compare(a.Version, b.Version) })
	}
	return logs
}

// checkFence is the promise of a fence: a read lacks nothing that the backend
// had committed when it began. It reports whether the read is still to be judged by its age.
func (c *checker) checkFence(r Read) bool {
	excused := false
	for _, row := range r.Got {
		log := c.commits[row.Topic]
		firstMissed, _ := slices.BinarySearchFunc(log, row.Version+1, func(commit Commit, version int) int {
			return cmp.Compare(commit.Version, version)
		})
		for _, commit := range log[firstMissed:] {
			if commit.At >= r.Start {
				break
			}
			write, answered := c.writeOf(commit)
			switch {
			case answered && write.End < r.Start: // The promise without a fence covers it.
			case c.fenceMayLack(commit, r):
				excused = true
			default:
				description := fmt.Sprintf("%s\n\tsaw %s at version %d, after node %d's commit of version %d at %s",
					r.Call, row.Topic, row.Version, commit.Node, commit.Version, commit.At)
				c.violation(PastFence, Span{commit.At, r.End}, description)
				return false
			}
		}
	}
	if excused {
		c.Counts[Unfenced]++
	}
	return true
}

func (c *checker) writeOf(commit Commit) (_ Write, answered bool) {
	log := c.writes[commit.Topic]
	at, answered := slices.BinarySearchFunc(log, commit.Version, func(w loggedWrite, version int) int {
		return cmp.Compare(w.Version, version)
	})
	if !answered {
		return Write{}, false
	}
	return log[at].Write, true
}

// fenceMayLack holds if a fault may have kept a commit's fence from Redis, or taken it from there.
// A node's death is no such fault: only the writes that the next process answers may have met it starting.
func (c *checker) fenceMayLack(commit Commit, r Read) bool {
	span := Span{commit.At, r.End}
	effects := FenceLost
	if write, answered := c.writeOf(commit); answered {
		span.Start = write.Start
		effects |= Starting
	}
	return slices.ContainsFunc(c.windows, func(w Window) bool { return w.causes(effects, commit.Node, span) })
}
