package policy

import (
	"maps"
	"slices"
	"time"
)

// Capped returns the rules with no TTL above a limit, whether it is the route's, a peak's or a status line's.
// Under ttl origin they stay as they are.
func (r *Rules) Capped(limit time.Duration) Rules {
	capped := *r
	if r.TTL == 0 {
		return capped
	}
	capped.TTL = min(r.TTL, limit)
	capped.Schedule.Peaks = slices.Clone(r.Schedule.Peaks)
	for i, peak := range r.Schedule.Peaks {
		capped.Schedule.Peaks[i].ttl = min(peak.ttl, limit)
	}
	capped.Statuses = maps.Clone(r.Statuses)
	for status, ttl := range r.Statuses {
		capped.Statuses[status] = min(ttl, limit)
	}
	return capped
}
