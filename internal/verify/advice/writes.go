package advice

import (
	"cmp"
	"slices"
	"time"
)

// Write is a write that is at the backend.
type Write struct {
	// Refused says that it has changed nothing, and so explains no difference. Set it before End.
	Refused bool

	name     string
	recorder *Recorder
}

// BeginWrite notes a write by its FoldedName. The caller ends it once its purge is done.
func (r *Recorder) BeginWrite(name string) *Write {
	write := &Write{name: name, recorder: r}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[write] = struct{}{}
	return write
}

// End notes that the write is over.
func (w *Write) End() {
	r := w.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.open, w)
	if !w.Refused {
		*r.ended.add(w.name) = time.Now()
	}
}

// WritesSince names the writes that have been open at any time since then, and those of them that still are.
func (r *Recorder) WritesSince(then time.Time) (all, open []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for write := range r.open {
		open = append(open, write.name)
	}
	open = r.ranked(open)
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
