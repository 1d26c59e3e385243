package fetch

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
)

func slowest(answers []*answer) (took time.Duration) {
	for _, a := range answers {
		took = max(took, a.took)
	}
	return took
}

func TestACrowdSharesOneFill(t *testing.T) {
	play(t, func(s *site) {
		s.backend = after(time.Second, s.backend)
		leader := s.begin(s.Context(), "/")
		for _, a := range s.crowd(10) {
			a.want(collapsed).wantBody("1")
		}
		leader().want(stored)
	})
}

func TestWhatIsKnownToBeUncacheableDoesNotQueue(t *testing.T) {
	play(t, func(s *site) {
		s.backend = after(time.Second, s.respond(http.StatusOK, "Cache-Control", "no-store"))
		for _, want := range []time.Duration{2 * time.Second, time.Second} {
			if took := slowest(s.crowd(5)); took != want {
				s.Errorf("the slowest took %s, want %s", took, want)
			}
		}
		s.backend = after(time.Second, s.respond(http.StatusOK))
		s.get("/").want(stored)
		s.purgeKey()
		s.crowd(5)
		s.wantCalls(12)
	})
}

func TestACrowdQueuesAgainAfterAWhileOrAFailure(t *testing.T) {
	for status, pause := range map[int]time.Duration{
		http.StatusNotFound:           uncacheableFor,
		http.StatusTooManyRequests:    0,
		http.StatusServiceUnavailable: 0,
	} {
		play(t, func(s *site) {
			s.backend = s.respond(status)
			s.get("/")
			time.Sleep(pause)
			s.backend = after(time.Second, s.respond(http.StatusOK))
			s.crowd(5)
			s.wantCalls(2)
		})
	}
}

func TestAHungFillGetsOneMoreLeader(t *testing.T) {
	play(t, func(s *site) {
		answer := s.backend
		s.backend = after(time.Minute, answer)
		hung := s.begin(s.Context(), "/")
		s.backend = answer
		if took := slowest(s.crowd(10)); took != 5*time.Second {
			s.Errorf("the slowest took %s", took)
		}
		s.wantCalls(2)
		hung()
	})
}

func TestOnePurgeDoesNotScatterACrowd(t *testing.T) {
	play(t, func(s *site) {
		s.backend = after(time.Second, s.backend)
		time.AfterFunc(time.Second/2, func() { s.purgeKey() })
		s.crowd(10)
		s.wantCalls(2)
	})
}

func TestAKeyThatIsWrittenFasterThanItFillsDoesNotQueue(t *testing.T) {
	play(t, func(s *site) {
		s.backend = after(time.Second, s.backend)
		writing, stop := context.WithCancel(s.Context())
		var writer sync.WaitGroup
		writer.Go(func() {
			for background.Sleep(writing, 333*time.Millisecond) {
				s.purgeKey()
			}
		})
		s.crowd(5)
		for range 20 {
			if took := slowest(s.crowd(5)); took != time.Second {
				s.Fatalf("the slowest took %s, and the backend 1s", took)
			}
		}
		stop()
		writer.Wait()
		s.get("/").want(stored)
		s.purgeKey()
		before := s.calls.Load()
		s.crowd(5)
		s.wantCalls(before + 1)
	})
}

func TestAWaiterThatHangsUpIsAMiss(t *testing.T) {
	play(t, func(s *site) {
		s.backend = after(time.Second, s.backend)
		leader := s.begin(s.Context(), "/")
		brief, leave := context.WithTimeout(s.Context(), time.Millisecond)
		defer leave()
		a := s.getUntil(brief, "/").want("fwd=uri-miss; detail=client-gone")
		if result := a.result.Status.Result(); result != cachestatus.ResultMiss {
			s.Errorf("it counts as %s", result)
		}
		leader().want(stored)
	})
}

// counting keeps the number of calls that are under way.
func counting(running *atomic.Int64, answer http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		running.Add(1)
		defer running.Add(-1)
		answer(w, r)
	}
}

func TestOnlySoManyFillsOutliveAllTheirClients(t *testing.T) {
	play(t, func(s *site) {
		var running atomic.Int64
		wantRunning := func(want int64) {
			s.Helper()
			time.Sleep(time.Second)
			if got := running.Load(); got != want {
				s.Errorf("%d fills run, want %d", got, want)
			}
		}
		s.backend = counting(&running, after(4*time.Second, s.backend))
		gone, leave := context.WithCancel(s.Context())
		leave()
		for i := range backend.MaxOrphans + 10 {
			s.begin(gone, fmt.Sprint("/", i))
		}
		wantRunning(backend.MaxOrphans)

		leader, leaderLeaves := context.WithCancel(s.Context())
		waiter, waiterLeaves := context.WithCancel(s.Context())
		s.begin(leader, "/awaited")
		s.begin(waiter, "/awaited")
		leaderLeaves()
		wantRunning(backend.MaxOrphans + 1)
		waiterLeaves()
		wantRunning(backend.MaxOrphans)

		time.Sleep(2 * time.Second)
		s.get("/0").want(hit)
		s.get("/awaited").want(stored)
		s.getUntil(gone, "/later").want(stored)
	})
}

func TestOnlySoManyRefreshesRunAtOnce(t *testing.T) {
	play(t, func(s *site) {
		s.Rules.StaleWhileRevalidate = time.Hour
		readAll := func() {
			for i := range maxRefreshes + 10 {
				s.get(fmt.Sprint("/", i))
			}
			synctest.Wait()
		}
		readAll()
		time.Sleep(time.Minute)
		s.calls.Store(0)
		s.backend = after(time.Second, s.backend)
		readAll()
		s.wantCalls(maxRefreshes)
		time.Sleep(2 * time.Second)
		readAll()
		s.wantCalls(maxRefreshes + 10)
	})
}
