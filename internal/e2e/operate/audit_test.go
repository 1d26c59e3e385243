package operate

import (
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	same      = `verify_total{result="same",route="item"}`
	different = `verify_total{result="different",route="item"}`
)

func TestVerifyFindsAndRepairsAnUnannouncedChange(t *testing.T) {
	t.Parallel()
	s := start(t, 1, "verify 100%\n"+routes)
	s.first.Get(t, "/items/1")
	s.first.Get(t, "/items/1").Want(t, "hit")
	s.first.AwaitMetric(t, same, 1)

	s.backend.Version.Add(1)
	s.first.Get(t, "/items/1").WantVersion(t, 1)
	s.first.AwaitMetric(t, different, 1)
	rig.Eventually(t, "the repair", func() bool { return s.first.Get(t, "/items/1").Version() == 2 })
	rig.WantText(t, s.first.Log(), `"key":"item:1"`)
}

func TestVerifyIgnoresTheNamedPaths(t *testing.T) {
	t.Parallel()
	s := start(t, 1, "verify 100% ignore v\n"+routes)
	s.first.Get(t, "/items/1")
	s.backend.Version.Add(1)
	s.first.Get(t, "/items/1").WantVersion(t, 1)
	s.first.AwaitMetric(t, same, 1)
}

// The backend has changed item 1, and its write is still open on another node,
// when verify fetches it. Item 2 changed unannounced, and so shows when verify has ruled on both.
func TestVerifyBlamesNoRuleForAWriteInFlight(t *testing.T) {
	t.Parallel()
	s := start(t, 2, "verify 100%\n"+routes)
	s.first.Get(t, "/items/1")
	s.first.Get(t, "/items/2")
	hold := s.backend.Hold("PUT /items/1")
	write := s.last.Begin(http.MethodPut, "/items/1", nil)
	hold.AwaitReached(t)
	for _, path := range []string{"/items/1", "/items/2"} {
		s.first.Get(t, path).WantVersion(t, 1)
		rig.Eventually(t, "verify's fetch", func() bool { return s.backend.Calls("GET "+path) == 2 })
	}
	hold.Release()
	write.Reply(t)

	rig.Eventually(t, "the repair of item 2", func() bool { return len(s.redis.Keys(t, "cache:item:2")) == 0 })
	if got := s.first.Metric(t, different); got != 1 {
		t.Errorf("%v differences, want that of item 2 alone", got)
	}
}

func TestVerifyFindsNoDifferenceWhileWritesRace(t *testing.T) {
	t.Parallel()
	s := start(t, 2, "verify 100%\n"+routes)
	// Suspects are ruled on a second later, so the race runs through several such rounds.
	rig.Eventually(t, "80 comparisons", func() bool {
		for range 5 {
			s.first.Warm(t, "/items/1")
			write := s.last.Begin(http.MethodPut, "/items/1", nil)
			read := s.first.Begin(http.MethodGet, "/items/1", nil)
			write.Reply(t)
			read.Reply(t)
		}
		misses := int(s.first.Metric(t, `requests_total{result="miss",route="item"}`))
		return s.backend.Calls("GET /items/1")-misses >= 80
	})
	if got := s.first.Metric(t, different); got != 0 {
		t.Errorf("%v false differences", got)
	}
}

func TestVerifyKeepsFewCallsOpenAtTheBackend(t *testing.T) {
	t.Parallel()
	s := start(t, 1, "verify 100%\n"+routes)
	s.first.Get(t, "/items/1")
	stuck := s.backend.NewBarrier()
	s.backend.Handle("/items/1", func(http.ResponseWriter, *http.Request) { stuck.Wait() })
	for range 50 {
		s.first.Get(t, "/items/1").Want(t, "hit")
	}
	rig.Eventually(t, "four fetches", func() bool { return s.backend.Calls("GET /items/1") >= 1+4 })
	s.backend.WantCalls(t, "GET /items/1", 1+4)
}

func TestObserveAnswersFromTheBackendAndKeepsScore(t *testing.T) {
	t.Parallel()
	s := start(t, 1, "observe\n"+routes)
	read := func(version int64) {
		s.first.Get(t, "/items/1").Want(t, "fwd=bypass", "detail=observe").WantVersion(t, version)
	}
	read(1)
	read(1)
	s.first.Send(t, http.MethodPut, "/items/1", nil)
	read(2)
	own := s.redis.Keys(t, "cache:item:1")
	observed := s.redis.Keys(t, `cache:\[observe\]item:1`)
	if len(own) != 0 || len(observed) != 1 {
		t.Errorf("want the entry under the sub-prefix alone: %q", s.redis.Keys(t, "*"))
	}
	read(s.backend.Version.Add(1))

	s.first.AwaitMetric(t, different, 1)
	s.first.AwaitMetric(t, same, 1)
	s.first.AwaitMetric(t, `requests_total{result="hit",route="item"}`, 2)
	s.backend.WantCalls(t, "GET /items/1", 4)
}
