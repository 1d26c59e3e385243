package redistore

import (
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/memcache"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// untrackedLife is how long a copy serves if Redis refuses tracking, and so does not report a plain DEL.
const untrackedLife = time.Second

// memory is the in-process tier: copies of what Redis held. Whether it may serve is up to the fleet.
type memory struct {
	copies      memcache.Cache[memcache.Digest, *copied]
	generations *generations
	purges      store.PurgeClock
	// changes records the keys and variants that Redis has reported as changed. A read that was
	// under way at the time has no copy to void yet, so it checks here when it makes one.
	changes   store.PurgeClock
	limit     atomic.Int64
	untracked atomic.Bool
}

type copied struct {
	entry      *store.Entry
	watch      *store.Watch
	generation *generation
	// credentials is the generation of the record of a private entry's credentials, or nil. If Redis
	// evicts that record, no node is told of their end any more, so the copy must go with it.
	credentials *generation
	read        time.Time
}

func (c *copied) weight() uint32 {
	const copyOverhead = 256
	return uint32(min(copyOverhead+len(c.generation.key)+c.entry.Weight(), math.MaxUint32))
}

// moment is when a read of Redis began: by the time, by the epoch, and by the two clocks of purges and changes.
type moment struct {
	time    time.Time
	epoch   uint64
	purges  uint64
	changes uint64
}

func (m *memory) now(epoch uint64) moment {
	return moment{time: time.Now(), epoch: epoch, purges: m.purges.Now(), changes: m.changes.Now()}
}

func newMemory() *memory {
	m := &memory{generations: newGenerations()}
	m.copies = memcache.ByDigestNotifying(1, (*copied).weight, m.forget)
	return m
}

func (m *memory) forget(c *copied) {
	m.generations.leave(c.generation)
	if c.credentials != nil {
		m.generations.leave(c.credentials)
	}
}

func (m *memory) setLimit(bytes int64) {
	m.copies.SetMaximum(uint64(max(bytes, 1)))
	m.limit.Store(bytes)
}

func (m *memory) on() bool { return m.limit.Load() > 0 }

func (m *memory) get(variant keys.Variant, now time.Time) *store.Entry {
	c, _ := m.copies.GetIfPresent(variant)
	if c == nil || !c.generation.serves() || m.purges.Purged(c.watch) {
		return nil
	}
	if c.credentials != nil && !c.credentials.serves() {
		return nil
	}
	if m.untracked.Load() && now.Sub(c.read) >= untrackedLife {
		return nil
	}
	return c.entry
}

// put keeps a copy. A purge or a change that was heard while the entry was being read voids the copy too.
func (m *memory) put(slot *store.Slot, entry *store.Entry, generation string, of credentialsState, began moment) {
	if !m.on() || slot.Credentials != "" && !of.filled && !entry.IsSignpost() {
		return
	}
	c := &copied{
		entry:      entry,
		watch:      watchOf(slot, entry, began),
		generation: m.join(slot.Key, generation, began),
		read:       began.time,
	}
	if of.filled {
		c.credentials = m.join(slot.Credentials, strconv.FormatInt(int64(of.nonce), 10), began)
	}
	m.copies.Set(slot.Variant, c)
	if m.changedSince(began, fieldOf(slot.Variant)) {
		m.copies.Invalidate(slot.Variant)
	}
}

// join ties a copy to the generation of a key, and has that checked if Redis has reported the key since the read began.
func (m *memory) join(key, id string, began moment) *generation {
	g := m.generations.join(key, id)
	if m.changedSince(began, key) {
		m.generations.doubt([]string{key})
	}
	return g
}

func watchOf(slot *store.Slot, entry *store.Entry, began moment) *store.Watch {
	names := store.NamesOf(slot.Key, slot.Marks, entry.Groups)
	if slot.Credentials != "" {
		names.AddKey(slot.Credentials)
	}
	return store.NewWatch(began.purges, names)
}

func (m *memory) changedSince(began moment, name string) bool {
	return m.changes.Purged(store.NewWatch(began.changes, store.NamesOf(name, nil, nil)))
}

// keysChanged handles Redis's report of changed keys. A DEL and a fill look alike in it, so each key is checked.
func (m *memory) keysChanged(changed []string) {
	if len(changed) > 0 {
		m.changes.Record(&invalidate.Purge{Keys: changed})
		m.generations.doubt(changed)
	}
}

// variantsReplaced drops the copies of the fields that a commit has published as replaced or evicted.
func (m *memory) variantsReplaced(list string) {
	fields := strings.Fields(list)
	m.changes.Record(&invalidate.Purge{Keys: fields})
	for _, field := range fields {
		if variant, ok := variantOf(field); ok {
			m.copies.Invalidate(variant)
		}
	}
}

// void voids the copies that a purge names. Redis will report its keys as changed, and that then needs no check.
func (m *memory) void(purge *invalidate.Purge) {
	m.purges.Record(purge)
	m.generations.endKeys(purge.Keys)
}

func (m *memory) dropAll() { m.purges.Record(&invalidate.Purge{All: true}) }

// dropReplaced drops the copies that this node's own commit has replaced, without waiting for Redis's report of it.
func (m *memory) dropReplaced(puts []store.Put) {
	for _, put := range puts {
		c, _ := m.copies.GetIfPresent(put.Variant)
		if c != nil && (!c.entry.IsSignpost() || !put.Entry.IsSignpost()) {
			m.copies.Invalidate(put.Variant)
		}
	}
}
