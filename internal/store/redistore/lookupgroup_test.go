package redistore

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

func TestACrowdSharesOnlyALookupThatBeganAfterItCame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := lookupGroup{running: map[question]*sharedLookup{}}
		answers := make(chan store.Found)
		results := make(chan store.Found, 10)
		ask := func() {
			found, _ := g.take(question{}, func() (store.Found, error) { return <-answers, nil })
			results <- found
		}
		for range cap(results) {
			go ask()
			synctest.Wait()
		}
		answers <- store.Found{Busy: "before the purge"}
		answers <- store.Found{Lease: &redisLease{id: "after"}}
		got := map[string]int{}
		for range cap(results) {
			got[(<-results).Busy]++
		}
		if got["before the purge"] != 1 || got[""] != 1 || got["after"] != 8 || len(g.running) != 0 {
			t.Errorf("want one old answer, one lease and eight waiters; got %v, and %d left", got, len(g.running))
		}
	})
}

func TestACrowdWaitsForOneFailureOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := lookupGroup{running: map[question]*sharedLookup{}}
		start := time.Now()
		errs := make(chan error, 3)
		for range cap(errs) {
			go func() {
				_, err := g.take(question{}, func() (store.Found, error) {
					time.Sleep(time.Second)
					return store.Found{}, context.DeadlineExceeded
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
