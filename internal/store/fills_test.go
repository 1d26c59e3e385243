package store

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFillThatHangsGetsOneMoreLeaderEveryFiveSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fills Fills
		fills.Lead("hangs", new(Slot), func() {})
		start := time.Now()
		var mu sync.Mutex
		var elected []time.Duration
		var waiters sync.WaitGroup
		time.Sleep(time.Second)
		for range 20 {
			waiters.Go(func() {
				followed, _ := fills.Follow("hangs", nil, 0)
				if followed.Wait(t.Context()) != Overdue {
					return
				}
				if !fills.TakeVacancy("hangs") || fills.TakeVacancy("hangs") {
					t.Error("an election must give one lease")
				}
				mu.Lock()
				defer mu.Unlock()
				elected = append(elected, time.Since(start)/time.Second)
			})
		}
		waiters.Wait()
		if !slices.Equal(elected, []time.Duration{5, 10, 15, 20, 25, 30}) {
			t.Errorf("elected after %d s", elected)
		}
		if waited := time.Since(start) - time.Second; waited != longestWait {
			t.Errorf("the others waited %s", waited)
		}
	})
}

func TestAnotherNodesFillIsOverdueByItsOwnAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var asked []time.Duration
		fills := Fills{Elect: func(string, time.Duration) time.Duration {
			asked = append(asked, time.Since(start))
			if len(asked) == 1 {
				return 3 * time.Second // another node has won
			}
			return 0
		}}
		followed, _ := fills.Follow("elsewhere", new(Slot), 4*time.Second)
		if outcome := followed.Wait(t.Context()); outcome != Overdue {
			t.Errorf("the outcome is %d", outcome)
		}
		if !slices.Equal(asked, []time.Duration{time.Second, 4 * time.Second}) {
			t.Errorf("asked the fleet after %v", asked)
		}
	})
}
