// Package local keeps entries in this process, for a Caddy that has no Redis.
package local

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/memcache"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Store is the store of a process that has no Redis.
type Store struct {
	store.Writes
	store.Fences
	now    func() time.Time
	report *telemetry.Telemetry

	buckets    memcache.Cache[string, bucket]
	hard, soft store.PurgeClock // of marks; a key is purged in its bucket

	mu     sync.Mutex // orders leases, commits and purges
	leases map[keys.Variant]*localLease
	serial uint64
	fills  store.Fills
}

// bucket is the variants of one key. It is replaced, never changed, so that a hit takes no lock.
type bucket map[keys.Variant]*held

type held struct {
	entry   *store.Entry
	watch   store.Watch
	expires time.Time
	soft    bool
	weight  int
}

// New makes an empty store that reads the time from now.
func New(now func() time.Time, report *telemetry.Telemetry) *Store {
	return &Store{
		now: now, report: report, leases: map[keys.Variant]*localLease{},
		buckets: memcache.ByName(1, weighBucket),
	}
}

func weighBucket(key string, b bucket) uint32 {
	const mapOverhead = 320
	weight := mapOverhead + len(key)
	for _, h := range b {
		weight += h.weight
	}
	return uint32(min(weight, math.MaxUint32))
}

// Configure implements store.Store.
func (s *Store) Configure(memoryBytes int64, _ time.Duration) {
	s.buckets.SetMaximum(uint64(memoryBytes))
	s.report.RedisUp.Set(1)
}

func (s *Store) find(key string, variant keys.Variant, now time.Time) (entry *store.Entry, soft bool) {
	b, _ := s.buckets.GetIfPresent(key)
	h := b[variant]
	if h == nil || !s.alive(h, now) {
		return nil, false
	}
	return h.entry, !h.entry.IsSignpost() && (h.soft || s.soft.Purged(h.watch))
}

func (s *Store) alive(h *held, now time.Time) bool {
	return now.Before(h.expires) && !s.hard.Purged(h.watch)
}

// Peek implements store.Store.
func (s *Store) Peek(key string, variant keys.Variant, now time.Time) *store.Entry {
	if entry, soft := s.find(key, variant, now); !soft {
		return entry
	}
	return nil
}

// Lookup implements store.Store.
func (s *Store) Lookup(slot *store.Slot, maxAge time.Duration) (store.Found, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, found := s.now(), store.Found{InMemory: true}
	found.Entry, found.Soft = s.find(slot.Key, slot.Variant, now)
	e := found.Entry
	switch holder := s.leases[slot.Variant]; {
	case maxAge == store.NoLease:
	case e != nil && !found.Soft && maxAge > 0 && (e.IsSignpost() || now.Sub(e.Stored) < e.Lasts(maxAge)):
	case holder != nil:
		found.Busy = holder.id
	default:
		found.Lease = s.lease(slot)
	}
	return found, nil
}

type localLease struct {
	store *Store
	id    string
	slot  *store.Slot
	watch store.Watch
}

func (s *Store) lease(slot *store.Slot) *localLease {
	s.serial++
	l := &localLease{s, strconv.FormatUint(s.serial, 36), slot, store.NewWatch(s.hard.Now()).With(slot.Marks)}
	s.leases[slot.Variant] = l
	s.fills.Lead(l.id, slot, func() { delete(s.leases, slot.Variant) })
	return l
}

// Await implements store.Store.
func (s *Store) Await(ctx context.Context, slot *store.Slot, id string) store.Outcome {
	s.mu.Lock()
	holder := s.leases[slot.Variant]
	if holder == nil || holder.id != id {
		s.mu.Unlock()
		return store.Voided // there is no telling how it ended
	}
	followed, _ := s.fills.Follow(id, slot)
	s.mu.Unlock()
	return followed.Wait(ctx)
}

func (l *localLease) end(outcome store.Outcome) {
	if l.store.leases[l.slot.Variant] == l {
		delete(l.store.leases, l.slot.Variant)
		l.store.fills.End(l.id, outcome)
	}
}

func (l *localLease) Release() {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.end(store.Finished)
}

func (l *localLease) Commit(keep time.Duration, writes ...store.Write) error {
	s := l.store
	s.mu.Lock()
	defer s.mu.Unlock()
	now, added := s.now(), bucket{}
	for _, write := range writes {
		entry := *write.Entry
		s.serial++
		entry.Stored, entry.Stamp = now, s.serial
		h := &held{entry: &entry, watch: l.watch.With(entry.Groups), expires: now.Add(keep), weight: entry.Weight()}
		if entry.IsSignpost() { // it must outlive all that it points to
			h.expires = now.Add(math.MaxInt64)
		}
		if s.hard.Purged(h.watch) || s.soft.Purged(h.watch) {
			l.end(store.Voided)
			return store.ErrPurged
		}
		added[write.Variant] = h
	}
	if s.leases[l.slot.Variant] != l {
		return store.ErrPurged
	}
	s.buckets.Set(l.slot.Key, s.withOthers(added, l.slot, now))
	l.end(store.Finished)
	return nil
}

// withOthers adds the key's other live variants, as far as there is room.
func (s *Store) withOthers(added bucket, slot *store.Slot, now time.Time) bucket {
	old, _ := s.buckets.GetIfPresent(slot.Key)
	// The cache drops a bucket that is too heavy as a whole.
	room := int(s.buckets.GetMaximum()/2) - int(weighBucket(slot.Key, added))
	for variant, h := range old {
		switch {
		case added[variant] != nil || !s.alive(h, now):
		case len(added) < slot.MaxVariants && h.weight <= room:
			added[variant], room = h, room-h.weight
		default:
			s.report.EvictedVariants.Inc()
		}
	}
	return added
}

// Purge implements store.Store.
func (s *Store) Purge(purge *invalidate.Purge) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	notice := purge.Notice()
	s.fills.Void(notice)
	reached, other := &s.hard, &s.soft
	if purge.Soft {
		reached, other = other, reached
	}
	reached.Record(nil, notice.Marks, purge.All)
	other.Record(nil, nil, false) // one watch serves both, so their clocks keep step
	for _, key := range purge.Keys {
		if b, _ := s.buckets.Invalidate(key); purge.Soft && b != nil {
			s.buckets.Set(key, b.softened())
		}
	}
	return nil
}

func (b bucket) softened() bucket {
	b = maps.Clone(b)
	for variant, h := range b {
		soft := *h
		soft.soft = true
		b[variant] = &soft
	}
	return b
}

// Inspect implements store.Store.
func (s *Store) Inspect(key string) (contents store.Contents, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b, _ := s.buckets.GetIfPresent(key)
	for _, h := range b {
		if s.alive(h, s.now()) {
			contents.Entries = append(contents.Entries, h.entry)
		}
	}
	contents.Fills = len(slices.DeleteFunc(slices.Collect(maps.Values(s.leases)), func(l *localLease) bool { return l.slot.Key != key }))
	return contents, nil
}

// Status implements store.Store.
func (s *Store) Status() store.Status {
	return store.Status{
		Store: "process", State: "ok", Nodes: 1, MemoryServing: true,
		MemoryBytes: int64(s.buckets.WeightedSize()), MemoryLimit: int64(s.buckets.GetMaximum()),
	}
}

// Claim implements store.Store: there is no other node to do the work.
func (*Store) Claim(string, time.Duration) bool { return true }

// AwaitWrites implements store.Store.
func (s *Store) AwaitWrites(ctx context.Context) error { return s.Drain(ctx) }

// Clock implements store.Store.
func (*Store) Clock(now time.Time) time.Time { return now }

// Close implements store.Store.
func (s *Store) Close() []*invalidate.Purge {
	s.buckets.StopAllGoroutines()
	return nil
}
