package fault

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// cuts are the safeguards that the faulty build lacks. No test meets both, so one build serves all.
var cuts = []struct{ folder, function, result string }{
	{"internal/store/fleet", "permitHolds", "true"},
	{"internal/events/postgres", "awaitBarrier", "nil"},
}

// The checkers are worth something only if they fail a cache that is wrong.
func TestCheckersCatchAFaultyBuild(t *testing.T) {
	t.Parallel()
	binary := buildFaulty(t)
	t.Run("without the permit check", func(t *testing.T) { catchWithoutThePermitCheck(t, binary) })
	t.Run("without the barrier", func(t *testing.T) { catchWithoutTheBarrier(t, binary) })
}

func catchWithoutThePermitCheck(t *testing.T, binary string) {
	t.Parallel()
	s := startSystem(t, binary, standalone(t))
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

func catchWithoutTheBarrier(t *testing.T, binary string) {
	t.Parallel()
	s := startShop(t, binary)
	s.awaitHits()
	s.startClients()
	rig.Eventually(t, "a read is stale", func() bool { return len(s.staleReads()) > 0 })
	t.Logf("caught %s", s.staleReads()[0])
}

// buildFaulty builds a Caddy in which each of the cuts' functions returns at once.
func buildFaulty(t *testing.T) string {
	replacements := map[string]string{}
	for _, cut := range cuts {
		path, text := withEarlyReturn(t, cut.folder, cut.function, cut.result)
		replacements[path] = writeTemp(t, text)
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replacements})
	rig.Must(t, err)
	return rig.Build(t, "-overlay", writeTemp(t, overlay))
}

func writeTemp(t *testing.T, text []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	rig.Must(t, os.WriteFile(path, text, 0o600))
	return path
}

// withEarlyReturn leaves the function's old body, unreached, so that its imports are still used.
func withEarlyReturn(t *testing.T, folder, name, result string) (path string, text []byte) {
	paths, err := filepath.Glob(filepath.Join(rig.Root(), folder, "*.go"))
	rig.Must(t, err)
	for _, path := range paths {
		source, err := os.ReadFile(path)
		rig.Must(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), path, source, 0)
		rig.Must(t, err)
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Name.Name == name {
				inside := function.Body.Lbrace - file.FileStart + 1
				return path, slices.Concat(source[:inside], []byte("return "+result+";"), source[inside:])
			}
		}
	}
	t.Fatalf("%s has no %s", folder, name)
	return "", nil
}
