package redistore

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/memcache"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// untrackedLife bounds a copy where Redis will not tell us of a plain DEL.
const untrackedLife = time.Second

// memory is the in-process tier: copies of what Redis held. Whether it may serve is up to the fleet.
type memory struct {
	copies    memcache.Cache[memcache.Digest, *copied]
	purges    store.PurgeClock
	limit     atomic.Int64
	untracked atomic.Bool
}

type copied struct {
	entry *store.Entry
	watch store.Watch
	read  time.Time
}

func newMemory() *memory {
	weigh := func(_ memcache.Digest, c *copied) uint32 { return uint32(min(c.entry.Weight(), math.MaxUint32)) }
	return &memory{copies: memcache.ByDigest(1, weigh)}
}

func (m *memory) setLimit(bytes int64) {
	m.copies.SetMaximum(uint64(max(bytes, 1)))
	m.limit.Store(bytes)
}

func (m *memory) on() bool { return m.limit.Load() > 0 }

func (m *memory) get(variant keys.Variant, now time.Time) *store.Entry {
	c, _ := m.copies.GetIfPresent(variant)
	if c == nil || m.purges.Purged(c.watch) || m.untracked.Load() && now.Sub(c.read) >= untrackedLife {
		return nil
	}
	return c.entry
}

// put keeps an entry whose read began at the time read, with the purge clock
// at since. A purge that was heard during the read therefore voids the copy.
func (m *memory) put(slot *store.Slot, entry *store.Entry, since uint64, read time.Time) {
	if m.on() {
		m.copies.Set(slot.Variant, &copied{entry, watchOf(slot, entry, since), read})
	}
}

func watchOf(slot *store.Slot, entry *store.Entry, since uint64) store.Watch {
	return store.NewWatch(since, slot.Key).With(slot.Marks).With(entry.Groups)
}

func (m *memory) dropAll() { m.purges.Record(nil, nil, true) }
