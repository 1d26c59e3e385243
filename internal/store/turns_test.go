package store

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestACrowdSharesOnlyALookupThatBeganAfterItCame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ts, answers, results := turns{running: map[question]*turn{}}, make(chan Found), make(chan Found, 10)
		ask := func() {
			found, _ := ts.take(question{}, func() (Found, error) { return <-answers, nil })
			results <- found
		}
		for range cap(results) {
			go ask()
			synctest.Wait()
		}
		answers <- Found{Busy: "before the purge"}
		answers <- Found{Lease: &redisLease{id: "after"}}
		got := map[string]int{}
		for range cap(results) {
			got[(<-results).Busy]++
		}
		if got["before the purge"] != 1 || got[""] != 1 || got["after"] != 8 || len(ts.running) != 0 {
			t.Errorf("want one old answer, one lease and eight waiters; got %v, and %d turns left", got, len(ts.running))
		}
	})
}

func TestACrowdWaitsForOneFailureOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ts, start, errs := turns{running: map[question]*turn{}}, time.Now(), make(chan error, 3)
		for range cap(errs) {
			go func() {
				_, err := ts.take(question{}, func() (Found, error) {
					time.Sleep(time.Second)
					return Found{}, context.DeadlineExceeded
				})
				errs <- err
			}()
		}
		for range cap(errs) {
			if err := <-errs; !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
				t.Errorf("got %v after %s", err, time.Since(start))
			}
		}
	})
}

func TestNobodyWaitsForAFillThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f fills
		f.lead("hangs", new(Slot), func() {})
		for _, want := range []time.Duration{longestWait, 0} {
			start := time.Now()
			followed, _ := f.follow("hangs", nil)
			if followed.wait(t.Context()); time.Since(start) != want {
				t.Errorf("waited %s, want %s", time.Since(start), want)
			}
		}
	})
}
