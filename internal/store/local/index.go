package local

import (
	"container/list"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// How many dead entries one purge and one commit free. A commit frees more than it adds, so they do not pile up.
const (
	freedByPurge  = 256
	freedByCommit = 4
)

// held is an entry in memory, with all that decides whether it is still alive.
type held struct {
	entry      *store.Entry
	variant    keys.Variant
	owner      string
	hardWatch  *store.Watch
	softWatch  *store.Watch
	expires    time.Time
	bucket     *bucket
	softPurges uint64 // the bucket's count when the entry was stored
	// credentials is nil unless the entry is private to some.
	credentials *credentials

	// Its places in the bucket's lists, or nil once it has left them. Guarded by index.mu.
	inBucket *list.Element
	inOwner  *list.Element
}

func (h *held) weight() uint32 {
	const indexOverhead = 480
	weight := indexOverhead + len(h.bucket.key) + len(h.owner) + h.entry.Weight()
	return uint32(min(weight, math.MaxUint32))
}

// bucket holds the variants of one key. A purge of the key only flags the bucket, so its cost does not depend on them.
type bucket struct {
	key        string
	purged     atomic.Bool
	softPurges atomic.Uint64

	// Lists of *held, oldest first. Guarded by index.mu.
	all     list.List
	byOwner map[string]*list.List
}

// index lists the entries of each key. The memory cache calls it on eviction while holding its own lock, so the index
// must never call the cache.
type index struct {
	mu      sync.Mutex
	buckets map[string]*bucket
	purged  []*bucket // purged buckets whose entries are still to be freed
	// credentials has those with entries, by their key.
	credentials map[string]*credentials
}

func (x *index) add(slot *store.Slot, h *held) {
	x.mu.Lock()
	defer x.mu.Unlock()
	key := slot.Key
	b := x.buckets[key]
	if b == nil {
		b = &bucket{key: key, byOwner: map[string]*list.List{}}
		x.buckets[key] = b
	}
	if b.byOwner[h.owner] == nil {
		b.byOwner[h.owner] = list.New()
	}
	h.bucket = b
	h.credentials = x.joinCredentials(slot.Credentials)
	h.softPurges = b.softPurges.Load()
	h.inBucket = b.all.PushBack(h)
	h.inOwner = b.byOwner[h.owner].PushBack(h)
}

func (x *index) remove(h *held) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.removeLocked(h)
}

func (x *index) removeLocked(h *held) {
	if h.inBucket == nil {
		return
	}
	b := h.bucket
	owned := b.byOwner[h.owner]
	b.all.Remove(h.inBucket)
	owned.Remove(h.inOwner)
	h.inBucket = nil
	h.inOwner = nil
	x.leaveCredentials(h.credentials)
	if owned.Len() == 0 {
		delete(b.byOwner, h.owner)
	}
	if b.all.Len() == 0 && x.buckets[b.key] == b {
		// The cache may still return the last entry for a moment, and no purge could find its bucket now.
		b.purged.Store(true)
		delete(x.buckets, b.key)
	}
}

func (x *index) purge(key string, soft bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch b := x.buckets[key]; {
	case b == nil:
	case soft:
		b.softPurges.Add(1)
	default:
		b.purged.Store(true)
		delete(x.buckets, key)
		x.purged = append(x.purged, b)
	}
}

func oldest(entries *list.List) *held { return entries.Front().Value.(*held) }

// takePurged removes some of the entries of purged keys.
func (x *index) takePurged(most int) (taken []*held) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for len(taken) < most && len(x.purged) > 0 {
		b := x.purged[0]
		if b.all.Len() == 0 {
			x.purged[0] = nil
			x.purged = x.purged[1:]
			continue
		}
		h := oldest(&b.all)
		x.removeLocked(h)
		taken = append(taken, h)
	}
	return taken
}

// takeDead removes some of a key's oldest entries, as long as they are dead.
func (x *index) takeDead(key string, most int, dead func(*held) bool) (taken []*held) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for len(taken) < most && x.buckets[key] != nil {
		h := oldest(&x.buckets[key].all)
		if !dead(h) {
			break
		}
		x.removeLocked(h)
		taken = append(taken, h)
	}
	return taken
}

// takeExcess removes an owner's oldest entries, until no more than the limit are left.
func (x *index) takeExcess(key, owner string, limit int) (taken []*held) {
	x.mu.Lock()
	defer x.mu.Unlock()
	b := x.buckets[key]
	if b == nil || b.byOwner[owner] == nil {
		return nil
	}
	for owned := b.byOwner[owner]; owned.Len() > limit; {
		h := oldest(owned)
		x.removeLocked(h)
		taken = append(taken, h)
	}
	return taken
}

// list returns the entries of up to store.ListedOwners of a key's owners.
func (x *index) list(key string) (listed []*held, unlistedOwners int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	b := x.buckets[key]
	if b == nil {
		return nil, 0
	}
	owners := 0
	for _, owned := range b.byOwner {
		if owners == store.ListedOwners {
			break
		}
		owners++
		for element := owned.Front(); element != nil; element = element.Next() {
			listed = append(listed, element.Value.(*held))
		}
	}
	return listed, len(b.byOwner) - owners
}
