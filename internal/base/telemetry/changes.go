package telemetry

import (
	"slices"
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	watchedVariants = 256 // of one route
	keptIntervals   = 128
	longestIdle     = 24 * time.Hour
)

// Changes measures how long one route's responses stay the same. It sees a
// change only when it next fetches, so it cannot measure below the time between fetches.
type Changes struct {
	mu        sync.Mutex
	watched   map[keys.Variant]Sighting
	intervals []time.Duration // the latest
}

// Sighting is what a variant's latest fill brought.
type Sighting struct {
	Digest string
	At     time.Time

	since time.Time // when that digest first came
}

// Changes returns the measurements of a route.
func (t *Telemetry) Changes(route string) *Changes {
	changes, _ := t.changes.LoadOrStore(route, &Changes{watched: map[keys.Variant]Sighting{}})
	return changes.(*Changes)
}

// Saw notes the digest of a body that the backend sent. It returns the sighting before, if the variant is watched.
func (c *Changes) Saw(variant keys.Variant, digest string, now time.Time) (last Sighting, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, known = c.watched[variant]
	sighting := Sighting{Digest: digest, At: now, since: now}
	switch {
	case !known && !c.makeRoom(now):
		return last, false
	case known && last.Digest == digest:
		sighting.since = last.since
	case known:
		c.addInterval(now.Sub(last.since))
	}
	c.watched[variant] = sighting
	return last, known
}

func (c *Changes) addInterval(interval time.Duration) {
	if len(c.intervals) == keptIntervals {
		c.intervals = c.intervals[1:]
	}
	c.intervals = append(c.intervals, interval)
}

// makeRoom tries one watched variant, and lets it go if it has not been fetched for a day.
func (c *Changes) makeRoom(now time.Time) bool {
	for variant, last := range c.watched {
		if len(c.watched) == watchedVariants && now.Sub(last.At) > longestIdle {
			delete(c.watched, variant)
		}
		break
	}
	return len(c.watched) < watchedVariants
}

// Median is the typical time between two changes of one response, and how many it is taken from.
func (c *Changes) Median() (time.Duration, int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.intervals) == 0 {
		return 0, 0
	}
	sorted := slices.Sorted(slices.Values(c.intervals))
	return sorted[len(sorted)/2], len(sorted)
}
