package fault

import (
	"fmt"
	"slices"
	"time"
)

// purgeAfterDeath is how long the purge of a write may take if its node dies before it answers.
const purgeAfterDeath = 15 * time.Second

// checkDeaths judges a read against the writes whose node died. It reports whether the read is still to be judged.
func (c *checker) checkDeaths(r Read) bool {
	excused := false
	for _, orphan := range c.orphans {
		lacks := func(row Row) bool { return row.Topic == orphan.Topic && row.Version < orphan.Version }
		if r.Start < orphan.At || !slices.ContainsFunc(r.Got, lacks) {
			continue
		}
		if r.Start > orphan.At+purgeAfterDeath {
			description := fmt.Sprintf("%s\n\tlacks version %d of %s, whose node %d died at %s",
				r.Call, orphan.Version, orphan.Topic, orphan.Node, orphan.At)
			c.violation(LostPurge, Span{orphan.At, r.End}, description)
			return false
		}
		excused = true
	}
	if excused {
		c.Counts[AfterDeath]++
	}
	return true
}
