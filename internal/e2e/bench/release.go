package main

import (
	"log"
	"path/filepath"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// measureAgainstRelease holds hits, misses and writes against the binary of -release, in the same rounds.
func measureAgainstRelease(b *bench) {
	if b.release == "" {
		log.Print("release: left out, since -release names no binary")
		return
	}
	b.compare(
		comparison{"Memory hit, to the release's", memoryHit, ofRelease(memoryHit)},
		comparison{"Redis hit, to the release's", redisHit, ofRelease(redisHit)},
	)
	b.cleanUp()
	b.compareCPU("the release", func(c cpuCase, o *origin) *cpuSide {
		defer b.useRelease()()
		return b.startCachingSide(c, o)
	})
}

func ofRelease(c *contender) *contender {
	return &contender{"release-" + c.name, func(b *bench) *target {
		defer b.useRelease()()
		return c.start(b)
	}}
}

// useRelease makes new cache nodes run the release's binary.
func (b *bench) useRelease() (undo func()) {
	today := b.caddy
	release, err := filepath.Abs(b.release)
	rig.Must(b, err)
	b.caddy = release
	return func() { b.caddy = today }
}
