package personal

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
)

// tags remember the ETags of lately merged bodies, since hashing one costs as much
// as merging it. The parts' own ETags determine the body.
type tags [1 << 13]atomic.Pointer[tag]

type tag struct {
	parts  [2]string
	merged string
}

var tagSeed = maphash.MakeSeed()

func (ts *tags) of(parts [2]string, merged []byte) string {
	place := &ts[maphash.Comparable(tagSeed, parts)%uint64(len(ts))]
	known := place.Load()
	if known == nil || known.parts != parts {
		known = &tag{parts: parts, merged: reply.ETag(merged)}
		place.Store(known)
	}
	return known.merged
}
