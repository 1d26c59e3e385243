package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// bench is one run. It has those methods of testing.TB that the test rig calls,
// so that servers start and end here as they do in the tests.
type bench struct {
	testing.TB
	options
	// caddy is the binary that a new cache node runs.
	caddy string

	rows     []row
	tables   []string // of the scenarios that rows do not fit
	cleanups []func()
	failed   bool
}

func (b *bench) Helper()                           {}
func (b *bench) Failed() bool                      { return b.failed }
func (b *bench) Cleanup(f func())                  { b.cleanups = append(b.cleanups, f) }
func (b *bench) Logf(format string, args ...any)   { log.Printf(format, args...) }
func (b *bench) Errorf(format string, args ...any) { b.Fatalf(format, args...) }
func (b *bench) Fatalf(format string, args ...any) { b.Fatal(fmt.Sprintf(format, args...)) }

func (b *bench) Fatal(args ...any) {
	log.Print(args...)
	b.failed = true
	b.cleanUp()
	b.printReport()
	os.Exit(1)
}

func (b *bench) TempDir() string {
	dir, err := os.MkdirTemp("", "redis-cache-bench")
	rig.Must(b, err)
	b.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// cleanUp ends all that was started, newest first. A cleanup may fail, and so re-enter it.
func (b *bench) cleanUp() { b.cleanUpTo(0) }

// cleanUpTo spares that many of the oldest cleanups.
func (b *bench) cleanUpTo(spared int) {
	for len(b.cleanups) > spared {
		last := len(b.cleanups) - 1
		cleanup := b.cleanups[last]
		b.cleanups = b.cleanups[:last]
		cleanup()
	}
}

func median[T ~int64 | ~float64](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
