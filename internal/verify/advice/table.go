package advice

import (
	"cmp"
	"slices"
)

// Count is how often something with a name has happened.
type Count struct {
	Name  string `json:"name"`
	Count uint64 `json:"count"`
}

// table counts a bounded number of names, and keeps the frequent ones however many others come (the Space-Saving
// algorithm): a newcomer takes the place and the weight of the lightest row.
type table[V any] struct {
	limit int
	rows  map[string]*row[V]
}

type row[V any] struct {
	count  uint64 // since the name came into the table
	weight uint64 // with that of the rows before it
	value  V
}

// tally is a table that only counts.
type tally = table[struct{}]

func newTable[V any](limit int) *table[V] { return &table[V]{limit: limit, rows: map[string]*row[V]{}} }

// add counts a name, and returns what is kept with it.
func (t *table[V]) add(name string) *V {
	found := t.rows[name]
	if found == nil {
		found = &row[V]{weight: t.makeRoom()}
		t.rows[name] = found
	}
	found.count++
	found.weight++
	return &found.value
}

func (t *table[V]) addAll(names []string) {
	for _, name := range names {
		t.add(name)
	}
}

// makeRoom drops the lightest row of a full table, and returns its weight.
func (t *table[V]) makeRoom() (weight uint64) {
	if len(t.rows) < t.limit {
		return 0
	}
	var lightest string
	for name, candidate := range t.rows {
		if weight == 0 || candidate.weight < weight {
			lightest = name
			weight = candidate.weight
		}
	}
	delete(t.rows, lightest)
	return weight
}

func (t *table[V]) count(name string) uint64 {
	if found := t.rows[name]; found != nil {
		return found.count
	}
	return 0
}

// top lists the most frequent names.
func (t *table[V]) top(breakTie func(a, b string) int) (counts []Count) {
	for name, found := range t.rows {
		counts = append(counts, Count{Name: name, Count: found.count})
	}
	slices.SortFunc(counts, func(a, b Count) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), breakTie(a.Name, b.Name))
	})
	return Head(counts)
}

// Head cuts a list to the length that is reported.
func Head[T any](list []T) []T { return list[:min(len(list), Listed)] }
