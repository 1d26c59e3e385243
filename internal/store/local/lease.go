package local

import (
	"context"
	"strconv"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// lease is shared by all the leaders of one fill.
type lease struct {
	store *Store
	id    string
	slot  *store.Slot
	// The times of the two purge clocks before the fetch.
	hardSince uint64
	softSince uint64
}

func (s *Store) lead(slot *store.Slot) *lease {
	s.serial++
	l := &lease{
		store:     s,
		id:        strconv.FormatUint(s.serial, 36),
		slot:      slot,
		hardSince: s.hardPurges.Now(),
		softSince: s.softPurges.Now(),
	}
	s.leases[slot.Variant] = l
	s.fills.Lead(l.id, slot, func() { delete(s.leases, slot.Variant) })
	return l
}

// Await implements store.Store.
func (s *Store) Await(ctx context.Context, slot *store.Slot, id string) store.FillEnd {
	followed := s.follow(slot, id)
	if followed == nil {
		return store.Voided // the fill is over, and may have been purged, so the caller looks again
	}
	return followed.Wait(ctx)
}

func (s *Store) follow(slot *store.Slot, id string) *store.Fill {
	s.mu.Lock()
	defer s.mu.Unlock()
	if holder := s.leases[slot.Variant]; holder == nil || holder.id != id {
		return nil
	}
	followed, _ := s.fills.Follow(id, slot, 0)
	return followed
}

func (l *lease) stands() bool { return l.store.leases[l.slot.Variant] == l }

func (l *lease) end(how store.FillEnd) {
	if l.stands() {
		delete(l.store.leases, l.slot.Variant)
		l.store.fills.End(l.id, how)
	}
}

// Release implements store.Lease.
func (l *lease) Release() {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.end(store.Finished)
}

// Commit implements store.Lease.
func (l *lease) Commit(keep time.Duration, puts ...store.Put) error {
	s := l.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if !l.stands() {
		return store.ErrPurged
	}
	now := s.now()
	added := make([]*held, len(puts))
	for i, put := range puts {
		added[i] = l.hold(put, now, keep)
		if s.hardPurges.Purged(added[i].hardWatch) || s.softPurges.Purged(added[i].softWatch) {
			l.end(store.Voided)
			return store.ErrPurged
		}
	}
	s.add(l.slot, added, now)
	l.end(store.Finished)
	return nil
}

func (l *lease) hold(put store.Put, now time.Time, keep time.Duration) *held {
	s := l.store
	s.serial++
	entry := *put.Entry
	entry.Stored = now
	entry.Stamp = s.serial
	names := store.NamesOf(l.slot.Key, l.slot.Marks, entry.Groups)
	h := &held{
		entry:     &entry,
		variant:   put.Variant,
		owner:     l.slot.Owner,
		hardWatch: store.NewWatch(l.hardSince, names),
		softWatch: store.NewWatch(l.softSince, names),
		expires:   now.Add(keep),
	}
	if entry.IsSignpost() { // a signpost must outlive the entries that earlier commits put behind it
		if old, _ := s.entries.GetIfPresent(put.Variant); old != nil && old.expires.After(h.expires) {
			h.expires = old.expires
		}
	}
	return h
}

// add stores entries. It frees only a few dead ones, so that its cost does not depend on how many the key has.
func (s *Store) add(slot *store.Slot, added []*held, now time.Time) {
	for _, h := range added {
		s.index.add(slot, h)
		s.entries.Set(h.variant, h)
	}
	dead := func(h *held) bool { return !s.alive(h, now) }
	s.free(s.index.takeDead(slot.Key, freedByCommit, dead))
	s.free(s.index.takePurged(freedByCommit))

	evicted := s.index.takeExcess(slot.Key, slot.Owner, max(slot.MaxVariants, len(added)))
	for _, h := range evicted {
		if !dead(h) {
			s.report.EvictedVariants.Inc()
		}
	}
	s.free(evicted)
}
