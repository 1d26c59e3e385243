package leaks

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/goleak"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func onEachStore(t *testing.T, test func(*testing.T, *system)) {
	t.Run("Redis", func(t *testing.T) { test(t, onRedis(t)) })
	t.Run("in process", func(t *testing.T) { test(t, inProcess(t)) })
}

func TestNothingOutlivesAStop(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *system) {
		before := goleak.IgnoreCurrent()
		s.run(t)
		rig.Must(t, caddy.Stop())
		wantNoNewGoroutines(t, before)
	})
}

func TestNothingOutlivesReloadsThatEndWithoutTheCache(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *system) {
		before := goleak.IgnoreCurrent()
		s.run(t)

		s.site.Options += "prefix other:\n" // This takes a new store.
		s.run(t)

		refused := s.site
		refused.Options = strings.Replace(refused.Options, "other:", "refused:", 1)
		refused.Directive += "route /unset {\nkey unset:{env.NEVER_SET}\n}"
		if err := s.load(t, refused); err == nil || !strings.Contains(err.Error(), "NEVER_SET") {
			t.Fatalf("a config with an unset variable: got error %v", err)
		}

		loadNothing(t)
		wantNoNewGoroutines(t, before)
	})
}

// A goroutine that an old config leaves behind may end with the store, so this counts while the store is in use.
func TestReloadsOfOneStoreAddNoGoroutines(t *testing.T) {
	const reloads = 10 // More than the goroutines that may be passing by at the first count.
	onEachStore(t, func(t *testing.T, s *system) {
		before := goleak.IgnoreCurrent()
		s.run(t)
		first := len(cacheGoroutines())
		if first == 0 {
			t.Fatal("no goroutine is recognized as the cache's")
		}
		for range reloads {
			rig.Must(t, s.load(t, s.site))
			s.useWrites(t)
		}
		s.run(t)
		await(t, func() error {
			if now := cacheGoroutines(); len(now) > first {
				return fmt.Errorf("%d goroutines became %d:\n\n%s", first, len(now), strings.Join(now, "\n\n"))
			}
			return nil
		})
		rig.Must(t, caddy.Stop())
		wantNoNewGoroutines(t, before)
	})
}

func wantNoNewGoroutines(t *testing.T, before goleak.Option) {
	t.Helper()
	await(t, func() error { return goleak.Find(before) })
}

// await gives goroutines time to end: an old config's store serves its last requests first.
func await(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(rig.Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

var cacheFrame = regexp.MustCompile(`caddy-redis-cache|go-redis|maypok86/otter`)

// cacheGoroutines returns the stacks that run the cache's code, or that of its libraries.
func cacheGoroutines() []string {
	dump := make([]byte, 16<<20)
	dump = dump[:runtime.Stack(dump, true)]
	var stacks []string
	for stack := range strings.SplitSeq(string(dump), "\n\n") {
		if cacheFrame.MatchString(stack) && !strings.Contains(stack, "/internal/e2e/") {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}
