package advice_test

import (
	"fmt"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
)

const (
	track = "POST /tracking/:id"
	like  = "POST /likes"
)

var everyRoute = []string{"*all"}

func newRecorder() *advice.Recorder {
	r := advice.NewRecorder()
	r.Configure(map[string][]string{"news": everyRoute, "items": everyRoute})
	return r
}

func want[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// tick lets the fake clock pass, so that what follows has a time of its own.
func tick() time.Time {
	time.Sleep(time.Second)
	defer time.Sleep(time.Second)
	return time.Now()
}

func TestARouteHasThePurgesOfItsClassLessThoseThatSparedIt(t *testing.T) {
	r := newRecorder()
	r.Purged(track, true, everyRoute, nil)
	r.Purged(track, true, everyRoute, []string{"items"})
	r.Purged(like, true, everyRoute, []string{"items"})
	r.Purged(like, false, []string{"items"}, nil)

	want(t, r.Purges("news").Triggers, []advice.Trigger{
		{Name: track, Count: 2, FallBack: true, Current: true},
		{Name: like, Count: 1, FallBack: true, Current: true},
	})
	want(t, r.Purges("items").Triggers, []advice.Trigger{
		{Name: like, Count: 1, Current: true},
		{Name: track, Count: 1, FallBack: true, Current: true},
	})
	want(t, r.Purges("other"), advice.Purges{})
}

func TestCountsOutliveAConfigThatFormsOtherClasses(t *testing.T) {
	r := newRecorder()
	r.Purged(track, true, everyRoute, nil)
	r.Purged(track, true, everyRoute, []string{"items"})
	r.Configure(map[string][]string{"items": everyRoute, "new": everyRoute})
	want(t, r.Purges("new").Triggers, nil)

	r.Purged(track, true, everyRoute, nil)
	want(t, r.Purges("news").Triggers, []advice.Trigger{{Name: track, Count: 2, FallBack: true}})
	want(t, r.Purges("items").Triggers, []advice.Trigger{{Name: track, Count: 2, FallBack: true, Current: true}})
}

func TestAFloodOfNamesLeavesTheFrequentOnes(t *testing.T) {
	r := newRecorder()
	for i := range 5000 {
		r.Purged(fmt.Sprint("POST /", i), true, everyRoute, nil)
		r.WriteEnded(fmt.Sprint("POST /", i))
		if i >= 1000 && i%10 == 0 {
			r.Purged(track, true, everyRoute, nil)
		}
	}
	triggers := r.Purges("news").Triggers
	want(t, len(triggers), advice.Listed)
	want(t, triggers[0], advice.Trigger{Name: track, Count: 400, FallBack: true, Current: true})
	writes, _ := r.WritesSince(time.Time{}, nil)
	want(t, len(writes), 256)
}

func TestARefillCountsForTheFallBacksSinceTheLastFill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRecorder()
		for range 20 {
			filled := tick()
			r.Purged(track, true, everyRoute, nil)
			r.Refilled("news", filled, false)
			r.Refilled("items", filled, false)
		}
		for range 5 {
			filled := tick()
			r.Purged(like, true, everyRoute, nil)
			r.Refilled("news", filled, false)
			for item := range 100 {
				r.Refilled("items", filled, item == 0)
			}
		}
		want(t, r.Purges("news"), advice.Purges{
			Triggers: []advice.Trigger{
				{Name: track, Count: 20, FallBack: true, Refills: 20, Current: true},
				{Name: like, Count: 5, FallBack: true, Refills: 5, Changes: []string{"items"}, Current: true},
			},
			Refills:        25,
			Unchanged:      25,
			UnchangedShare: 1,
		})
		want(t, r.Purges("items").Unchanged, 515)
	})
}

func TestAFallBackIsNotBlamedForARouteThatItSpared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRecorder()
		r.Purged(like, true, everyRoute, nil)
		filled := tick()
		r.Purged(like, true, everyRoute, []string{"items"})
		r.Refilled("items", filled, true)
		r.Refilled("news", filled, false)
		want(t, r.Purges("news").Triggers[0].Changes, nil)
	})
}

func TestWritesSinceNamesTheRarestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRecorder()
		r.WriteEnded("POST /before")
		filled := tick()
		r.WriteEnded("PUT /slow")
		r.WriteEnded(track)
		r.WriteEnded(track)

		all, open := r.WritesSince(filled, []string{"PUT /upload"})
		want(t, all, []string{"PUT /upload", "PUT /slow", track})
		want(t, open, []string{"PUT /upload"})
	})
}

func TestDifferencesAreCountedByVerdict(t *testing.T) {
	r := newRecorder()
	r.Differed("news", advice.Difference{Verdict: advice.DuringWrite, Writes: []string{"PUT /news"}})
	r.Differed("news", advice.Difference{Verdict: advice.Undecided, Paths: []string{"x"}})
	r.Differed("news", advice.Difference{Verdict: advice.Refused, Status: "200 to 403"})
	r.Configure(nil)
	r.Differed("news", advice.Difference{Paths: []string{"a", "b"}, Writes: []string{like, track}})
	r.Differed("news", advice.Difference{Paths: []string{"b"}, Writes: []string{track}})

	expected := advice.Differences{
		Count:       3,
		Refused:     1,
		Statuses:    []advice.Count{{Name: "200 to 403", Count: 1}},
		Paths:       []advice.Count{{Name: "b", Count: 2}, {Name: "a", Count: 1}},
		Writes:      []advice.Count{{Name: track, Count: 2}, {Name: like, Count: 1}},
		DuringWrite: 1,
		OpenWrites:  []advice.Count{{Name: "PUT /news", Count: 1}},
		Undecided:   1,
	}
	expected.Current[advice.Unexplained] = true
	want(t, r.Differences("news"), expected)
}
