package redistore

import (
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// Lookup implements store.Store, in one round trip unless the entry is in groups that its backend named.
func (s *Store) Lookup(slot *store.Slot, maxAge time.Duration) (store.Found, error) {
	return s.lookups.take(question{slot.Variant, maxAge}, func() (store.Found, error) { return s.lookup(slot, maxAge) })
}

func (s *Store) lookup(slot *store.Slot, maxAge time.Duration) (store.Found, error) {
	asked, epoch, since := time.Now(), s.conn.Epoch(), s.memory.purges.Now()
	if !s.fleet.Trusted(asked) {
		return store.Found{}, redisconn.ErrDown
	}
	if entry, err := s.readHinted(slot, maxAge, asked, epoch); entry != nil || err != nil {
		return store.Found{Entry: entry}, explain(err)
	}

	id, marks := s.newID(), s.marksOf(slot.Marks)
	reply, err := s.runLookup(slot, maxAge, id, marks)
	if err != nil {
		if !errors.Is(err, store.ErrForeign) && !redisconn.Refused(err) { // Redis may yet run it
			s.releaseLater(slot, id)
		}
		return store.Found{}, explain(err)
	}
	state := readMarking(epoch, marks)
	found, err := s.open(reply.value, asked.Add(-reply.age), state)
	if err != nil {
		s.releaseLater(slot, id)
		return store.Found{}, explain(err)
	}
	if found.Soft = found.Soft || found.Entry != nil && reply.soft; found.Entry != nil && !found.Soft {
		s.memory.put(slot, found.Entry, since, asked)
		s.noteHint(slot, found.Entry, reply.value, since)
	}
	if reply.holder == id {
		found.Lease = s.lead(slot, id, epoch, state)
	} else {
		found.Busy = reply.holder
	}
	return found, nil
}

type lookupReply struct {
	age           time.Duration
	value, holder string
	soft          bool
}

func (s *Store) runLookup(slot *store.Slot, maxAge time.Duration, id string, marks []redisconn.Shared) (reply lookupReply, _ error) {
	maxAgeMS := maxAge.Milliseconds()
	if maxAge == store.NoLease {
		maxAgeMS = -1
	}
	call := redisconn.Script(lookupScript, []string{s.conn.Prefix + slot.Key}, fieldOf(slot.Variant), maxAgeMS, id, fillLease.Milliseconds())
	if err := s.conn.Read(call, marks); err != nil {
		return reply, err
	}
	given, ours := call.Val().([]any)
	if !ours {
		return reply, store.ErrForeign
	}
	var parts [4]any // the script leaves off those that are empty
	copy(parts[:], given)
	age, _ := parts[0].(int64)
	reply.age, reply.soft = time.Duration(age)*time.Millisecond, parts[2] == int64(1)
	reply.value, _ = parts[1].(string)
	reply.holder, _ = parts[3].(string)
	return reply, nil
}

// open returns the entry of a value, unless it is unreadable or its marks have voided it.
func (s *Store) open(value string, stored time.Time, state marking) (store.Found, error) {
	entry, sealed, unreadable := decode([]byte(value))
	if unreadable != nil {
		return store.Found{}, nil
	}
	if entry.Stored = stored; entry.IsSignpost() {
		return store.Found{Entry: entry}, nil
	}
	worst := state.against(sealed)
	if worst == void {
		return store.Found{}, nil
	}
	groups, err := s.groupStanding(entry, sealed)
	if groups == void {
		return store.Found{}, err
	}
	return store.Found{Entry: entry, Soft: max(worst, groups) == softlyPurged}, nil
}

func explain(err error) error {
	if redis.IsOOMError(err) {
		return store.ErrFull
	}
	return err
}
