package personal

import (
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/memcache"
)

const (
	maxMergedBytes = 32 << 20
	mergedOverhead = 256
)

// merged is the body that some parts make.
type merged struct {
	body []byte
	etag string
}

// latelyMerged spares most hits the merge and its hash. It is keyed by the parts' ETags,
// which are hashes of their bodies, so no purge has to reach it.
var latelyMerged = memcache.ByName(maxMergedBytes, func(_ string, m *merged) uint32 {
	return uint32(min(mergedOverhead+cap(m.body), maxMergedBytes+1)) //nolint:gosec // it is bounded
})
