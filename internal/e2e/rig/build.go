package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Root is the folder that holds go.mod.
func Root() string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "..", "..", "..")
}

// Binary is the Caddy under test: CADDY_BINARY, or else ./cmd/caddy, built
// once, with the race detector if the tests have it.
func Binary(t testing.TB) string {
	t.Helper()
	if ready := os.Getenv("CADDY_BINARY"); ready != "" {
		return ready
	}
	path, err := sharedBinary()
	Must(t, err)
	return path
}

// Build builds a second Caddy with further `go build` flags, such as -overlay.
func Build(t testing.TB, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "caddy")
	Must(t, build(path, flags...))
	return path
}

// Run runs a program in a folder, and returns its standard output. The program must succeed.
func Run(t testing.TB, dir, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, stderr.String())
	}
	return string(out)
}

// RaceFlag makes a go command use the race detector if the tests have it, and so share their build cache.
func RaceFlag() string { return fmt.Sprintf("-race=%t", raceEnabled()) }

// sharedBinary keeps its output in bin/, so that the test binaries of all
// packages, which take turns by a lock, link Caddy only once.
var sharedBinary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(Root(), "bin", fmt.Sprintf("caddy-test-race-%t", raceEnabled()))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	return path, build(path)
})

func build(path string, flags ...string) error {
	common := []string{"build", "-buildvcs=false", RaceFlag(), "-o", path}
	cmd := exec.Command("go", slices.Concat(common, flags, []string{"./cmd/caddy"})...)
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building Caddy: %w\n%s", err, out)
	}
	return nil
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
