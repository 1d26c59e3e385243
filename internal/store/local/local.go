// Package local keeps entries in this process, for a Caddy that has no Redis.
package local

import (
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/memcache"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Store is the store of a process that has no Redis.
type Store struct {
	store.Writes
	store.Fences
	now    func() time.Time
	report *telemetry.Telemetry

	// A hit reads only these three, and takes no lock.
	entries    memcache.Cache[memcache.Digest, *held]
	hardPurges store.PurgeClock // of marks; a key is purged in its bucket
	softPurges store.PurgeClock

	index index

	mu     sync.Mutex // orders leases, commits and purges
	leases map[keys.Variant]*lease
	serial uint64
	fills  store.Fills
}

// New makes an empty store. now is its clock.
func New(now func() time.Time, report *telemetry.Telemetry) *Store {
	s := &Store{
		now:    now,
		report: report,
		index:  index{buckets: map[string]*bucket{}, credentials: map[string]*credentials{}},
		leases: map[keys.Variant]*lease{},
	}
	s.Fence = s.Raise
	s.entries = memcache.ByDigestNotifying(1, (*held).weight, s.index.remove)
	return s
}

// Configure implements store.Store.
func (s *Store) Configure(memoryBytes int64, _ time.Duration) {
	s.entries.SetMaximum(uint64(memoryBytes))
	s.report.RedisUp.Set(1)
}

func (s *Store) find(variant keys.Variant, now time.Time) (entry *store.Entry, soft bool) {
	h, _ := s.entries.GetIfPresent(variant)
	if h == nil || !s.alive(h, now) {
		return nil, false
	}
	if h.entry.IsSignpost() {
		return h.entry, false
	}
	return h.entry, h.softPurges != h.bucket.softPurges.Load() || s.softPurges.Purged(h.softWatch)
}

func (s *Store) alive(h *held, now time.Time) bool {
	purged := h.bucket.purged.Load() || h.credentials.hasEnded()
	return now.Before(h.expires) && !purged && !s.hardPurges.Purged(h.hardWatch)
}

// Peek implements store.Store.
func (s *Store) Peek(_ string, variant keys.Variant, now time.Time) *store.Entry {
	entry, soft := s.find(variant, now)
	if soft {
		return nil
	}
	return entry
}

// Lookup implements store.Store.
func (s *Store) Lookup(slot *store.Slot, maxAge time.Duration) (store.Found, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	found := store.Found{InMemory: true}
	found.Entry, found.Soft = s.find(slot.Variant, now)
	if !needsFill(found, maxAge, now) {
		return found, nil
	}
	holder := s.leases[slot.Variant]
	switch {
	case holder == nil:
		found.Lease = s.lead(slot)
	case s.fills.TakeVacancy(holder.id):
		found.Lease = holder
	default:
		found.Busy = holder.id
	}
	return found, nil
}

func needsFill(found store.Found, maxAge time.Duration, now time.Time) bool {
	switch {
	case maxAge == store.NoLease:
		return false
	case found.Entry == nil || found.Soft || maxAge <= 0:
		return true
	case found.Entry.IsSignpost():
		return false
	}
	return now.Sub(found.Entry.Stored) >= found.Entry.Lasts(maxAge)
}

// Purge implements store.Store.
func (s *Store) Purge(purge *invalidate.Purge) error {
	purge = purge.WithFewRows()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fills.Void(purge)
	s.NotePurge(purge)
	s.report.Advice.ReadSets.Purged(purge)
	if purge.Credentials {
		s.report.Purges.WithLabelValues("credentials").Add(float64(s.index.endCredentials(purge.Keys)))
		return nil
	}
	marks := &invalidate.Purge{Marks: purge.ReachedMarks(), Spared: purge.Spared, All: purge.All}
	if purge.Soft {
		s.softPurges.Record(marks)
	} else {
		s.hardPurges.Record(marks)
	}
	for _, key := range purge.Keys {
		s.index.purge(key, purge.Soft)
	}
	s.free(s.index.takePurged(freedByPurge))
	return nil
}

// free takes entries that the index has dropped out of the memory cache. The caller holds the lock, so that no commit
// can replace an entry between the comparison and the removal.
func (s *Store) free(dropped []*held) {
	for _, h := range dropped {
		if current, _ := s.entries.GetIfPresent(h.variant); current == h {
			s.entries.Invalidate(h.variant)
		}
	}
}

// Inspect implements store.Store.
func (s *Store) Inspect(key string) (store.Contents, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	listed, unlistedOwners := s.index.list(key)
	contents := store.Contents{UnlistedOwners: unlistedOwners}
	for _, h := range listed {
		if s.alive(h, s.now()) {
			contents.Entries = append(contents.Entries, h.entry)
		}
	}
	for _, l := range s.leases {
		if l.slot.Key == key {
			contents.Fills++
		}
	}
	return contents, nil
}

// Status implements store.Store.
func (s *Store) Status() store.Status {
	return store.Status{
		Store:         "process",
		State:         "ok",
		Nodes:         1,
		MemoryServing: true,
		MemoryBytes:   int64(s.entries.WeightedSize()),
		MemoryLimit:   int64(s.entries.GetMaximum()),
	}
}

// Claim implements store.Store: there is no other node to do the work.
func (*Store) Claim(string, time.Duration) bool { return true }

// Clock implements store.Store.
func (*Store) Clock(now time.Time) time.Time { return now }

// Close implements store.Store.
func (s *Store) Close() []*invalidate.Purge {
	s.entries.StopAllGoroutines()
	return nil
}
