package advice

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// WriteEnded notes, by its FoldedName, a write that may have changed something. Its purge is done.
func (r *Recorder) WriteEnded(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*r.ended.add(name) = time.Now()
}

// MayLogOut notes a write that may end a session, such as one whose response has cleared a cookie.
func (r *Recorder) MayLogOut(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logouts.add(name)
}

// coversLogout reports whether a rule that is spelled from a write's name would also match one that may log out.
func (r *Recorder) coversLogout(name string) bool {
	pattern := strings.Split(name, "/")
	matches := func(wanted, segment string) bool { return wanted == ID || strings.EqualFold(wanted, segment) }
	for logout := range r.logouts.rows {
		if slices.EqualFunc(pattern, strings.Split(logout, "/"), matches) {
			return true
		}
	}
	return false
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
