package fault

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var (
	seed      = flag.Uint64("seed", 1, "decides the faults, their order and length, and each client's requests")
	longReads = flag.Int("reads", 0,
		"the long run: at full speed, repeat all faults until each topology has had this many reads")
)

// shortPause keeps the short run from taking the machine from other tests.
const shortPause = 15 * time.Millisecond

func TestMain(m *testing.M) {
	logging.Disable() // The test's own Redis clients meet the faults too.
	m.Run()
}

func TestFaults(t *testing.T) {
	anywhere := []fault{freeze, flush, dropConnections, evict, fillUp, pause, reload, crash}
	oneServer := []fault{freezeAndReload, kill, restore, cutLink, stallLink, silenceSubscriber}
	for _, c := range []struct {
		name        string
		start       func(*testing.T) topology
		short, more []fault
	}{
		{
			name:  "standalone",
			start: standalone,
			short: slices.Concat(anywhere, oneServer),
			more:  []fault{cutAndReload, overload},
		},
		{
			name:  "sentinel",
			start: sentinel,
			short: []fault{killPrimary, pause, overload},
			more:  append([]fault{freezePrimary}, anywhere...),
		},
		{
			name:  "cluster",
			start: cluster,
			short: []fault{killPrimary, freeze, flush, evict},
			more:  append([]fault{freezePrimary, overload}, anywhere...),
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			faults := c.short
			readerPause := shortPause
			if *longReads > 0 {
				faults = slices.Concat(c.short, c.more)
				readerPause = 0
			} else {
				t.Parallel()
			}
			s := startSystem(t, rig.Binary(t), c.start(t))
			w := startWorkload(s, readerPause)
			for done := false; !done; done = s.readCount() >= *longReads {
				for _, i := range s.random.Perm(len(faults)) {
					s.inject(faults[i])
				}
			}
			s.awaitHit(noticePath)
			s.awaitCoverage()
			w.stop()

			verdict := Check(s.history)
			t.Logf("seed %d, %d faults in %.0f s: %s", *seed, len(s.history.Windows), s.now().Seconds(),
				summary(s.history, verdict))
			for _, kind := range Violations {
				if count := verdict.Counts[kind]; count > 0 {
					t.Errorf("%d times %s, such as:\n%s", count, kind, strings.Join(verdict.Examples[kind], "\n"))
				}
			}
			wantShareOfHits(t, s.history)
			wantFencedReads(t, s.history)
		})
	}
}
