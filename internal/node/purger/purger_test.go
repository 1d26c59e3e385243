package purger_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node/purger"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/local"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// recorder is a store that notes its purges. The tests run on synctest's clock.
type recorder struct {
	store.Store
	// stuck, unless nil, holds each purge until it is closed, and then fails it.
	stuck chan struct{}
	owed  []*invalidate.Purge

	mu     sync.Mutex
	purged []string
}

func (r *recorder) Purge(p *invalidate.Purge) error {
	if r.stuck != nil {
		<-r.stuck
		return store.ErrOwed
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.purged = append(r.purged, fmt.Sprintf("%s %v all=%t soft=%t", p.Cause, p.Keys, p.All, p.Soft))
	return nil
}

func (r *recorder) Close() []*invalidate.Purge { return r.owed }

// want checks the purges since it was last called.
func (r *recorder) want(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.purged, want) {
		t.Errorf("purged %q, want %q", r.purged, want)
	}
	r.purged = nil
}

func (r *recorder) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.purged = nil
}

// idle lends the recorders its count of open writes.
var idle = local.New(time.Now, telemetry.New())

func start() (*purger.Purger, *recorder) {
	r := &recorder{Store: idle}
	p := &purger.Purger{Store: r, Report: telemetry.New()}
	p.Successor = func() *purger.Purger { return p }
	return p, r
}

func reload(old *purger.Purger) *recorder {
	p, r := start()
	old.Successor = p.Successor
	return r
}

func apply(t *testing.T, p *purger.Purger, soft bool, again time.Duration, keys ...string) {
	t.Helper()
	if err := p.Apply(invalidate.Plan{again: {Keys: keys}}, "write", soft); err != nil {
		t.Error(err)
	}
}

func TestPurgeAgainRepeatsOnceAndNeverEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, r := start()
		time.Sleep(7 * time.Millisecond) // off the tick
		apply(t, p, false, 0, "once")
		apply(t, p, false, time.Second, "a")
		apply(t, p, false, time.Second, "b", "a")
		apply(t, p, true, time.Minute, "c")
		apply(t, p, false, time.Second)
		r.want(t,
			"write [once] all=false soft=false",
			"write [a] all=false soft=false",
			"write [a b] all=false soft=false",
			"write [c] all=false soft=true")
		time.Sleep(time.Second - 1)
		r.want(t)
		time.Sleep(100 * time.Millisecond)
		r.want(t, "purge_again [a b] all=false soft=false")
		time.Sleep(time.Hour)
		r.want(t, "purge_again [c] all=false soft=true")
	})
}

func TestAnUnsettledWriteIsPurgedAgainAfter1And5And30Seconds(t *testing.T) {
	for _, soft := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			p, r := start()
			began := time.Now()
			plan := invalidate.Plan{0: {Keys: []string{"a"}}, time.Minute: {Keys: []string{"b"}}}
			if err := p.ApplyUncommitted(plan, "write", soft); err != nil {
				t.Error(err)
			}
			r.want(t, fmt.Sprintf("write [a b] all=false soft=%t", soft))
			for _, after := range []time.Duration{time.Second, 5 * time.Second, 30 * time.Second} {
				time.Sleep(time.Until(began.Add(after - 1)))
				r.want(t)
				time.Sleep(100 * time.Millisecond)
				r.want(t, fmt.Sprintf("purge_again [a b] all=false soft=%t", soft))
			}
			time.Sleep(time.Hour)
			r.want(t, fmt.Sprintf("purge_again [b] all=false soft=%t", soft))
		})
	}
}

func TestRepeatsFromBeforeAReloadGoOutAtShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := start()
		apply(t, p, false, time.Minute, "a")
		successor := reload(p)
		p.Retire()
		successor.want(t)
		p.Successor().Shutdown()
		successor.want(t, "purge_again [a] all=false soft=false")
	})
}

func TestRepeatsGoOutEarlyIfNoConfigUsesTheCacheAnyMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, r := start()
		apply(t, p, false, time.Minute, "a")
		r.forget()
		p.Successor = func() *purger.Purger { return nil }
		p.Retire()
		r.want(t, "purge_again [a] all=false soft=false")
	})
}

func TestTooManyRepeatsWiden(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, r := start()
		var keys []string
		for i := range 10_001 {
			keys = append(keys, strconv.Itoa(i))
		}
		apply(t, p, false, time.Second, keys...)
		r.forget()
		time.Sleep(time.Hour)
		r.want(t, "purge_again [] all=true soft=false")
	})
}

func TestRepeatsOfTheSameNamesDoNotWiden(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, r := start()
		plan := invalidate.Plan{}
		for i := range 2000 {
			plan.Repeated(time.Second).AddGroups(strconv.Itoa(i))
		}
		for range 12 {
			if err := p.Apply(plan, "write", false); err != nil {
				t.Fatal(err)
			}
		}
		r.forget()
		time.Sleep(time.Hour)
		r.want(t, "purge_again [] all=false soft=false")
	})
}

func TestShutdownSendsRepeatsEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, r := start()
		apply(t, p, true, time.Minute, "soft")
		apply(t, p, false, time.Hour, "hard")
		r.forget()
		p.Shutdown()
		r.want(t, "purge_again [hard soft] all=false soft=false")
		time.Sleep(2 * time.Hour)
		r.want(t)
	})
}

func TestShutdownWaitsForAWriteWhoseClientLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, r := start()
		endWrite := r.BeginWrite("").End
		time.Sleep(time.Millisecond)
		go p.Shutdown()
		time.Sleep(time.Second)
		apply(t, p, false, 0, "late")
		endWrite()
		time.Sleep(time.Second)
		r.want(t, "write [late] all=false soft=false")
	})
}

func TestAReloadHandsEachPurgeOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, old := start()
		old.owed = []*invalidate.Purge{{Keys: []string{"a"}, Cause: "owed"}}
		endWrite := old.BeginWrite("").End
		successor := reload(p)
		time.Sleep(time.Millisecond)
		go p.Retire()
		successor.want(t)

		apply(t, p, false, time.Minute, "b")
		old.want(t, "write [b] all=false soft=false")
		successor.want(t, "write [b] all=false soft=false")

		endWrite()
		time.Sleep(time.Hour)
		old.want(t)
		successor.want(t, "owed [a] all=false soft=false", "purge_again [b] all=false soft=false")
	})
}

func TestAPurgeThatFailsAsItsStoreClosesIsHandedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, old := start()
		old.stuck = make(chan struct{})
		successor := reload(p)
		go apply(t, p, false, 0, "a")
		synctest.Wait()
		p.Retire()
		close(old.stuck)
		successor.want(t, "write [a] all=false soft=false")
	})
}

func TestALostPurgeIsLogged(t *testing.T) {
	p, r := start()
	core, logs := observer.New(zap.ErrorLevel)
	p.Report.SetLogger(zap.New(core))
	r.owed = []*invalidate.Purge{{Keys: []string{"owed"}}}
	p.Shutdown()
	if err := p.Purge(&invalidate.Purge{Keys: []string{"late"}}); !errors.Is(err, store.ErrOwed) {
		t.Errorf("a purge after shutdown returned %v", err)
	}
	var lost []string
	for _, line := range logs.FilterMessageSnippet("lost a purge").All() {
		lost = append(lost, line.ContextMap()["purge"].(*invalidate.Notice).Keys...)
	}
	if !slices.Equal(lost, []string{"owed", "late"}) {
		t.Errorf("logged %q", lost)
	}
}

func TestPurgesAreCountedByKind(t *testing.T) {
	p, _ := start()
	registry := prometheus.NewRegistry()
	registry.MustRegister(p.Report.Purges)
	groups := invalidate.GroupMarks("g", "h")
	purgeErr := p.Purge(&invalidate.Purge{Keys: []string{"a", "b", "c"}, Marks: groups, All: true})
	families, gatherErr := registry.Gather()
	if err := errors.Join(purgeErr, gatherErr); err != nil {
		t.Fatal(err)
	}
	counts := map[string]float64{}
	for _, metric := range families[0].GetMetric() {
		counts[metric.GetLabel()[0].GetValue()] = metric.GetCounter().GetValue()
	}
	if got := fmt.Sprint(counts); got != "map[all:1 group:2 key:3 route:0]" {
		t.Errorf("counted %s", got)
	}
}
