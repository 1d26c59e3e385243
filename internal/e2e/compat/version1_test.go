package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const version1Commit = "5460f122f10367ae31ac86cee08c40e67e37e362"

// unoptimized shortens the build of version 1's own packages. Its dependencies are today's, and built already.
const unoptimized = "-gcflags=github.com/caddyrediscache/caddy-redis-cache/...=-N -l"

func TestVersion1(t *testing.T) {
	source := extractVersion1(t)
	t.Run("its exported names are listed", func(t *testing.T) {
		for _, line := range missingFrom(listedNames(t), exportedNames(t, source, unoptimized)) {
			t.Errorf("version 1 exports this, and %s lacks it:\n\t%s", listPath, line)
		}
	})
	t.Run("beside today's build", func(t *testing.T) {
		binary := os.Getenv("CADDY_V1_BINARY")
		if binary == "" {
			binary = rig.BuildFrom(t, source, unoptimized)
		}
		f := startFleet(t, binary)
		t.Run("its entries are hits", f.testEntries)
		t.Run("its purges are heard", func(t *testing.T) { f.testPurges(t, f.old, f.today) })
		t.Run("it hears purges", func(t *testing.T) { f.testPurges(t, f.today, f.old) })
	})
}

// extractVersion1 returns a folder with the source of version 1. The folder is kept, since Go's
// build cache knows a package by its place.
func extractVersion1(t *testing.T) string {
	t.Helper()
	find := exec.Command("git", "-C", rig.Root(), "cat-file", "-e", version1Commit+"^{commit}")
	if out, err := find.CombinedOutput(); err != nil {
		t.Skipf("COMPATIBILITY WITH VERSION 1 IS NOT TESTED: it needs git and a clone with commit %s: %v\n%s",
			version1Commit, err, out)
	}
	cache, err := os.UserCacheDir()
	rig.Must(t, err)
	dir := filepath.Join(cache, "caddy-redis-cache-"+version1Commit)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}

	// The folder gets its name only once it is whole.
	rig.Must(t, os.MkdirAll(cache, 0o755))
	partial, err := os.MkdirTemp(cache, "caddy-redis-cache-partial")
	rig.Must(t, err)
	archive := filepath.Join(t.TempDir(), "source.tar")
	rig.Run(t, rig.Root(), "git", "archive", "--output", archive, version1Commit)
	rig.Run(t, partial, "tar", "-xf", archive)
	rig.Must(t, os.Rename(partial, dir))
	return dir
}
