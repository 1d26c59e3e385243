package store

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Local is the store of a process that has no Redis.
type Local struct {
	writes
	now    func() time.Time
	report *telemetry.Telemetry

	buckets    *otter.Cache[string, bucket]
	hard, soft ledger // of marks; a key is purged in its bucket

	mu     sync.Mutex // orders leases, commits and purges
	leases map[keys.Variant]*localLease
	serial uint64
	fills  fills
}

// bucket is the variants of one key. It is replaced, never changed, so that a hit takes no lock.
type bucket map[keys.Variant]*held

type held struct {
	entry   *Entry
	watch   watch
	expires time.Time
	soft    bool
	weight  int
}

// NewLocal makes an empty store that reads the time from now.
func NewLocal(now func() time.Time, report *telemetry.Telemetry) *Local {
	return &Local{
		now: now, report: report, leases: map[keys.Variant]*localLease{},
		buckets: otter.Must(&otter.Options[string, bucket]{MaximumWeight: 1, Weigher: weighBucket}),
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

// Configure implements Store.
func (s *Local) Configure(memoryBytes int64, _ time.Duration) {
	s.buckets.SetMaximum(uint64(memoryBytes))
	s.report.RedisUp.Set(1)
}

func (s *Local) find(key string, variant keys.Variant, now time.Time) (entry *Entry, soft bool) {
	b, _ := s.buckets.GetIfPresent(key)
	h := b[variant]
	if h == nil || !s.alive(h, now) {
		return nil, false
	}
	return h.entry, !h.entry.IsSignpost() && (h.soft || s.soft.purged(h.watch))
}

func (s *Local) alive(h *held, now time.Time) bool {
	return now.Before(h.expires) && !s.hard.purged(h.watch)
}

// Peek implements Store.
func (s *Local) Peek(key string, variant keys.Variant, now time.Time) *Entry {
	if entry, soft := s.find(key, variant, now); !soft {
		return entry
	}
	return nil
}

// Lookup implements Store.
func (s *Local) Lookup(slot *Slot, maxAge time.Duration) (Found, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, found := s.now(), Found{InMemory: true}
	found.Entry, found.Soft = s.find(slot.Key, slot.Variant, now)
	e := found.Entry
	switch holder := s.leases[slot.Variant]; {
	case maxAge == NoLease:
	case e != nil && !found.Soft && maxAge > 0 && (e.IsSignpost() || now.Sub(e.Stored) < e.lasts(maxAge)):
	case holder != nil:
		found.Busy = holder.id
	default:
		found.Lease = s.lease(slot)
	}
	return found, nil
}

type localLease struct {
	store *Local
	id    string
	slot  *Slot
	watch watch
}

func (s *Local) lease(slot *Slot) *localLease {
	s.serial++
	l := &localLease{s, strconv.FormatUint(s.serial, 36), slot, watch{since: s.hard.clock.Load()}.with(slot.Marks)}
	s.leases[slot.Variant] = l
	s.fills.lead(l.id, slot, func() { delete(s.leases, slot.Variant) })
	return l
}

// Await implements Store.
func (s *Local) Await(ctx context.Context, slot *Slot, id string) Outcome {
	s.mu.Lock()
	holder := s.leases[slot.Variant]
	if holder == nil || holder.id != id {
		s.mu.Unlock()
		return Voided // there is no telling how it ended
	}
	followed, _ := s.fills.follow(id, slot)
	s.mu.Unlock()
	return followed.wait(ctx)
}

func (l *localLease) end(outcome Outcome) {
	if l.store.leases[l.slot.Variant] == l {
		delete(l.store.leases, l.slot.Variant)
		l.store.fills.end(l.id, outcome)
	}
}

func (l *localLease) Release() {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.end(Finished)
}

func (l *localLease) Commit(keep time.Duration, writes ...Write) error {
	s := l.store
	s.mu.Lock()
	defer s.mu.Unlock()
	now, added := s.now(), bucket{}
	for _, write := range writes {
		entry := *write.Entry
		s.serial++
		entry.Stored, entry.Stamp = now, s.serial
		h := &held{entry: &entry, watch: l.watch.with(entry.Groups), expires: now.Add(keep), weight: entry.weight()}
		if entry.IsSignpost() { // it must outlive all that it points to
			h.expires = now.Add(math.MaxInt64)
		}
		if s.hard.purged(h.watch) || s.soft.purged(h.watch) {
			l.end(Voided)
			return ErrPurged
		}
		added[write.Variant] = h
	}
	if s.leases[l.slot.Variant] != l {
		return ErrPurged
	}
	s.buckets.Set(l.slot.Key, s.withOthers(added, l.slot, now))
	l.end(Finished)
	return nil
}

// withOthers adds the key's other live variants, as far as there is room.
func (s *Local) withOthers(added bucket, slot *Slot, now time.Time) bucket {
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

// Purge implements Store.
func (s *Local) Purge(purge *invalidate.Purge) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	notice := purge.Notice()
	s.fills.void(notice)
	reached, other := &s.hard, &s.soft
	if purge.Soft {
		reached, other = other, reached
	}
	reached.record(nil, notice.Marks, purge.All)
	other.record(nil, nil, false) // one watch serves both, so their clocks keep step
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

// Inspect implements Store.
func (s *Local) Inspect(key string) (contents Contents, _ error) {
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

// Status implements Store.
func (s *Local) Status() Status {
	return Status{
		Store: "process", State: "ok", Nodes: 1, MemoryServing: true,
		MemoryBytes: int64(s.buckets.WeightedSize()), MemoryLimit: int64(s.buckets.GetMaximum()),
	}
}

// Claim implements Store: there is no other node to do the work.
func (*Local) Claim(string, time.Duration) bool { return true }

// AwaitWrites implements Store.
func (s *Local) AwaitWrites(ctx context.Context) error { return s.Drain(ctx) }

// Clock implements Store.
func (*Local) Clock(now time.Time) time.Time { return now }

// Close implements Store.
func (s *Local) Close() []*invalidate.Purge {
	s.buckets.StopAllGoroutines()
	return nil
}
