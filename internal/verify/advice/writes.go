package advice

import (
	"cmp"
	"slices"
	"time"
)

// WriteEnded notes, by its FoldedName, a write that may have changed something. Its purge is done.
func (r *Recorder) WriteEnded(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*r.ended.add(name) = time.Now()
}

// WritesSince takes the names of the writes that are open now. It returns
// those that have been open at any time since then, and the open ones, each ranked.
func (r *Recorder) WritesSince(then time.Time, openNow []string) (all, open []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	open = r.ranked(openNow)
	all = slices.Clone(open)
	for name, row := range r.ended.rows {
		if !row.value.Before(then) {
			all = append(all, name)
		}
	}
	return r.ranked(all), open
}

func (r *Recorder) ranked(names []string) []string {
	slices.SortFunc(names, r.rarestFirst)
	names = slices.Compact(names)
	return names[:min(len(names), maxWrites)]
}

// rarestFirst orders writes by how much they explain: one that comes all the time precedes any difference.
func (r *Recorder) rarestFirst(a, b string) int {
	return cmp.Or(cmp.Compare(r.ended.count(a), r.ended.count(b)), cmp.Compare(a, b))
}
