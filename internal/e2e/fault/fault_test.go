package fault

import (
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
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
			s.awaitNotice()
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

// The checker is worth something only if it fails a cache that is wrong.
func TestCheckerCatchesABuildWithoutTheLeaseCheck(t *testing.T) {
	t.Parallel()
	s := startSystem(t, rig.Build(t, "-overlay", overlayWithoutLeaseCheck(t)), standalone(t))
	startWorkload(s, shortPause)
	const attempts = 10
	for range attempts {
		s.inject(silenceSubscriber)
		var verdict Verdict
		s.record(func(h *History) { verdict = Check(*h) })
		isFromMemory := func(example string) bool { return strings.Contains(example, fromMemory) }
		if i := slices.IndexFunc(verdict.Examples[Stale], isFromMemory); i >= 0 {
			t.Logf("caught %d stale reads, such as:\n%s", verdict.Counts[Stale], verdict.Examples[Stale][i])
			return
		}
	}
	t.Errorf("no stale read from memory in %d faults", attempts)
}

// overlayWithoutLeaseCheck writes a file for `go build -overlay` in which leaseHolds always says yes.
func overlayWithoutLeaseCheck(t *testing.T) string {
	paths, err := filepath.Glob(filepath.Join(rig.Root(), "internal", "store", "fleet", "*.go"))
	rig.Must(t, err)
	for _, path := range paths {
		source, err := os.ReadFile(path)
		rig.Must(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), path, source, 0)
		rig.Must(t, err)
		for _, declaration := range file.Decls {
			function, ok := declaration.(*ast.FuncDecl)
			if !ok || function.Name.Name != "leaseHolds" {
				continue
			}
			// The old body stays, unreached, so that its imports are still used.
			inside := function.Body.Lbrace - file.FileStart + 1
			patched := filepath.Join(t.TempDir(), "patched.go")
			overlay := filepath.Join(t.TempDir(), "overlay.json")
			text := slices.Concat(source[:inside], []byte("return true;"), source[inside:])
			rig.Must(t, os.WriteFile(patched, text, 0o600))
			replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{path: patched}})
			rig.Must(t, err)
			rig.Must(t, os.WriteFile(overlay, replacements, 0o600))
			return overlay
		}
	}
	t.Fatal("internal/store/fleet has no leaseHolds")
	return ""
}
