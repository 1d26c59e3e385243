package store

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func someOf(r *rand.Rand, names ...string) []string {
	return slices.DeleteFunc(names, func(string) bool { return r.IntN(2) == 0 })
}

// With a few names, no two share a cell, and so the clock must be exact.
func TestTheClockAgreesWithThePurges(t *testing.T) {
	type watched struct {
		slot   *Slot
		watch  *Watch
		purged bool
	}
	r := rand.New(rand.NewPCG(1, 2))
	clock := new(PurgeClock)
	all := make([]watched, 50)
	for step := range 5000 {
		marks := someOf(r, "route:a", "route:*s|a", "route:*s|b", "part:*s:id=1|a", "part:*t:id=1")
		slot := &Slot{Key: "k", Marks: marks}
		all[step%len(all)] = watched{slot: slot, watch: NewWatch(clock.Now(), NamesOf(slot.Key, marks, nil))}
		purge := &invalidate.Purge{
			Marks:  marksOf(someOf(r, someOf(r, "route:a", "route:*s", "part:*s:id=1", "part:*t:id=1")...)...),
			Spared: someOf(r, "a", "a", "b", ""),
		}
		clock.Record(purge)
		for i := range min(step+1, len(all)) {
			w := &all[i]
			w.purged = w.purged || purge.Covers(w.slot.Key, w.slot.Marks)
			if r.IntN(3) == 0 && clock.Purged(w.watch) != w.purged {
				t.Fatalf("step %d: %q must be purged=%t", step, w.slot.Marks, w.purged)
			}
		}
	}
}

func TestAnOverfullClockLosesNoPurge(t *testing.T) {
	clock := new(PurgeClock)
	group := NewWatch(clock.Now(), NamesOf("k", nil, []string{"group:g"}))
	carrier := NewWatch(clock.Now(), NamesOf("k", []string{"route:*s|a"}, nil))
	clock.Record(&invalidate.Purge{Marks: marksOf("group:g", "route:*s")})
	clock.Record(&invalidate.Purge{Marks: marksOf("route:*s"), Spared: []string{"a"}})
	for i := range 2 * clockCells {
		clock.Record(&invalidate.Purge{Marks: marksOf("part:*s:id=" + strconv.Itoa(i)), Spared: []string{"a"}})
	}
	if !clock.Purged(group) || !clock.Purged(carrier) {
		t.Error("a purge was lost")
	}
	if kept := len(clock.exemptions) + len(clock.olderExemptions); kept > 2*maxExemptions {
		t.Errorf("it keeps %d exemptions", kept)
	}
}

func groupsWatch(clock *PurgeClock, count int) *Watch {
	var groups []string
	for i := range count {
		groups = append(groups, "group:"+strconv.Itoa(i))
	}
	return NewWatch(clock.Now(), NamesOf("k", nil, groups))
}

func TestAnEntryInManyGroupsOutlastsThePurgesOfOthers(t *testing.T) {
	clock := new(PurgeClock)
	watch := groupsWatch(clock, 2000)
	for i := range 2000 {
		clock.Record(&invalidate.Purge{Marks: marksOf("group:other" + strconv.Itoa(i))})
		if clock.Purged(watch) {
			t.Fatalf("it was hit by the purge of stranger %d", i)
		}
	}
}

func BenchmarkPurgedAmongGroups(b *testing.B) {
	for _, groups := range []int{0, 2000} {
		b.Run(strconv.Itoa(groups), func(b *testing.B) {
			clock := new(PurgeClock)
			watch := groupsWatch(clock, groups)
			clock.Record(&invalidate.Purge{Marks: marksOf("group:other")})
			for b.Loop() {
				clock.Purged(watch)
			}
		})
	}
}

func marksOf(texts ...string) (marks []invalidate.Mark) {
	for _, text := range texts {
		mark, _ := invalidate.ParseMark(text)
		marks = append(marks, mark)
	}
	return marks
}
