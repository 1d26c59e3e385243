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
)

// Changes measures how long one route's responses stay the same. It sees a
// change only when it next fetches, so it cannot measure below the time between fetches.
type Changes struct {
	mu        sync.Mutex
	watched   map[keys.Variant]sighting
	intervals []time.Duration // the latest
}

type sighting struct {
	digest      string
	since, seen time.Time
}

type changesByRoute struct{ sync.Map }

// Changes returns the measurements of a route.
func (t *Telemetry) Changes(route string) *Changes {
	changes, _ := t.changes.LoadOrStore(route, &Changes{watched: map[keys.Variant]sighting{}})
	return changes.(*Changes)
}

// Saw notes the digest of a body that the backend sent.
func (c *Changes) Saw(variant keys.Variant, digest string, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, known := c.watched[variant]
	if !known && !c.makeRoom(now) {
		return
	}
	if known && last.digest != digest {
		c.intervals = append(c.intervals[max(len(c.intervals)-keptIntervals+1, 0):], now.Sub(last.since))
	}
	if last.digest != digest {
		last = sighting{digest: digest, since: now}
	}
	last.seen = now
	c.watched[variant] = last
}

// makeRoom tries one watched variant, and lets it go if it has not been fetched for a day.
func (c *Changes) makeRoom(now time.Time) bool {
	for variant, last := range c.watched {
		if len(c.watched) == watchedVariants && now.Sub(last.seen) > 24*time.Hour {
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
	return slices.Sorted(slices.Values(c.intervals))[len(c.intervals)/2], len(c.intervals)
}
