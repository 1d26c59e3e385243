package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var (
	firstRelease = &release{commit: "5460f122f10367ae31ac86cee08c40e67e37e362"}
	lastRelease  = &release{commit: "4dcc7f80365fe4fe70cd6db1e8a206b0fdae8d0f"}
)

// unoptimized shortens the build of a release's own packages. Its dependencies are today's, and built already.
const unoptimized = "-gcflags=github.com/caddyrediscache/caddy-redis-cache/...=-N -l -dwarf=false"

type release struct {
	commit string

	mu    sync.Mutex
	built string
}

// binary builds the release for the first test that asks.
func (r *release) binary(t *testing.T) string {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.built == "" {
		source := r.extract(t)
		path := filepath.Join(source, "caddy"+rig.RaceFlag())
		rig.Run(t, source, "go", "build", "-buildvcs=false", rig.RaceFlag(), unoptimized, "-o", path, "./cmd/caddy")
		r.built = path
	}
	return r.built
}

// extract returns a folder with the release's source. The folder is kept, since Go's build cache knows a package
// by its place.
func (r *release) extract(t *testing.T) string {
	t.Helper()
	r.needHistory(t)
	cache, err := os.UserCacheDir()
	rig.Must(t, err)
	dir := filepath.Join(cache, "caddy-redis-cache-"+r.commit)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}

	// The folder gets its name only once it is whole.
	rig.Must(t, os.MkdirAll(cache, 0o755))
	partial, err := os.MkdirTemp(cache, "caddy-redis-cache-partial")
	rig.Must(t, err)
	archive := filepath.Join(t.TempDir(), "source.tar")
	rig.Run(t, rig.Root(), "git", "archive", "--output", archive, r.commit)
	rig.Run(t, partial, "tar", "-xf", archive)
	rig.Must(t, os.Rename(partial, dir))
	return dir
}

// needHistory skips the test in a copy of the source that lacks the release's commit. In CI it fails instead.
func (r *release) needHistory(t *testing.T) {
	t.Helper()
	out, err := exec.Command("git", "-C", rig.Root(), "cat-file", "-e", r.commit+"^{commit}").CombinedOutput()
	if err == nil {
		return
	}
	stop := t.Skipf
	if os.Getenv("CI") != "" {
		stop = t.Fatalf
	}
	stop("this test needs git and a clone with commit %s: %v\n%s", r.commit, err, out)
}
