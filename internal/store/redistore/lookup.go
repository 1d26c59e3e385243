package redistore

import (
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// Lookup implements store.Store. It usually takes one round trip. It takes more for a large
// value that is new to this node, and for an entry in groups after any group has been purged.
func (s *Store) Lookup(slot *store.Slot, maxAge time.Duration) (store.Found, error) {
	return s.lookups.take(question{slot.Variant, maxAge}, func() (store.Found, error) {
		found, err := s.lookupWithinRoom(slot, maxAge)
		return found, explain(err)
	})
}

// lookupWithinRoom takes no lease while Redis is full. It still finds hits.
func (s *Store) lookupWithinRoom(slot *store.Slot, maxAge time.Duration) (store.Found, error) {
	if maxAge == store.NoLease || !s.room.full.Load() {
		return s.lookup(slot, maxAge)
	}
	found, err := s.lookup(slot, store.NoLease)
	if err == nil && (found.Entry == nil || maxAge == 0) {
		s.noteRoute(slot)
		return store.Found{}, store.ErrFull
	}
	return found, err
}

func (s *Store) lookup(slot *store.Slot, maxAge time.Duration) (store.Found, error) {
	began := s.memory.now(s.conn.Epoch())
	if !s.fleet.Trusted(began.time) {
		return store.Found{}, redisconn.ErrDown
	}
	size := 0
	if h := s.hints.get(slot.Variant); h != nil {
		if entry, err := s.readHinted(slot, h, maxAge, began); entry != nil || err != nil {
			return store.Found{Entry: entry}, err
		}
		s.hints.drop(h)
		if h.apart {
			size = h.size
		}
	}

	id := s.newLeaseID(began.time)
	reply, err := s.runLookup(slot, maxAge, id, size)
	if err != nil {
		if mayYetRun(err) {
			s.releaseLater(slot, id)
		}
		return store.Found{}, err
	}
	marked := readMarking(began.epoch, reply.marks)
	found, err := s.open(reply.value, began.time.Add(-reply.age), marked)
	if err != nil {
		s.releaseLater(slot, id)
		return store.Found{}, err
	}
	if found.Entry != nil && reply.soft {
		found.Soft = true
	}
	if found.Entry != nil && !found.Soft {
		s.memory.put(slot, found.Entry, reply.generation, marked.credentials, began)
		s.noteHint(slot, found.Entry, &reply, began)
	}
	if reply.holder == id || reply.holder != "" && s.fills.TakeVacancy(reply.holder) {
		found.Lease = s.lead(slot, &reply, marked)
	} else {
		found.Busy = reply.holder
	}
	return found, nil
}

// mayYetRun reports whether Redis may still run a lookup that has failed here, and so take a lease for nobody.
func mayYetRun(err error) bool {
	return !errors.Is(err, store.ErrForeign) && !errors.Is(err, redisconn.ErrBusy) && !redisconn.Refused(err)
}

// lookupReply is what lua/lookup.lua returns, and the marks that were read with it.
type lookupReply struct {
	age        time.Duration
	value      string
	generation string
	foundApart bool
	soft       bool
	holder     string
	fillApart  bool
	head       scriptHead

	marks []redisconn.Shared
}

// runLookup runs the lookup script for a value of an expected size. If the value is large and that was not
// expected, the script returns only its size. It is then asked for again, in a lane where it delays no small ones.
func (s *Store) runLookup(slot *store.Slot, maxAge time.Duration, id string, size int) (lookupReply, error) {
	call := s.lookupCall(slot, maxAge, id, size)
	marks := s.marksOf(slot)
	if err := s.read(size, call, marks); err != nil {
		return lookupReply{}, err
	}
	if parts, found := call.Val().([]any); found {
		return readLookupReply(parts, marks), nil
	}
	if actual, _ := call.Int(); actual > 0 {
		return s.runLookup(slot, maxAge, id, actual)
	}
	return lookupReply{}, store.ErrForeign
}

func (s *Store) lookupCall(slot *store.Slot, maxAge time.Duration, id string, size int) *redisconn.Call {
	maxAgeMS := maxAge.Milliseconds()
	if maxAge == store.NoLease {
		maxAgeMS = -1
	}
	mostBytes := redisconn.LargeBody
	if size > redisconn.LargeBody {
		mostBytes = maxRecordBytes
	}
	home := s.homeOf(slot)
	hashes := append(make([]string, 0, 2), home.entry)
	if home.owner != "" {
		hashes = append(hashes, home.ownersHash)
	}
	field := fieldOf(slot.Variant)
	return redisconn.Script(lookupScript, hashes, field, maxAgeMS, id, fillLease.Milliseconds(), mostBytes, home.owner)
}

func readLookupReply(given []any, marks []redisconn.Shared) lookupReply {
	var parts [9]any // the script leaves out the empty ones at the end
	copy(parts[:], given)
	age, _ := parts[0].(int64)
	reply := lookupReply{
		age:        time.Duration(age) * time.Millisecond,
		foundApart: parts[3] == int64(1),
		soft:       parts[4] == int64(1),
		fillApart:  parts[6] == int64(1),
		marks:      marks,
	}
	reply.value, _ = parts[1].(string)
	reply.generation, _ = parts[2].(string)
	reply.holder, _ = parts[5].(string)
	if now, leased := parts[7].(int64); leased {
		softPurges, _ := parts[8].(int64)
		reply.head = scriptHead{redisTime: time.UnixMilli(now), received: time.Now(), softPurges: uint32(softPurges)}
	}
	return reply
}

// open decodes a value. It finds no entry if the value is unreadable, or if a purge has voided it.
func (s *Store) open(value string, stored time.Time, marked marking) (store.Found, error) {
	entry, sealed, unreadable := decode([]byte(value))
	if unreadable != nil {
		return store.Found{}, nil
	}
	entry.Stored = stored
	if entry.IsSignpost() {
		return store.Found{Entry: entry}, nil
	}
	byMarks := marked.against(sealed)
	if byMarks == void {
		return store.Found{}, nil
	}
	byGroups, err := s.groupStanding(entry.Groups, sealed, marked)
	if byGroups == void {
		return store.Found{}, err
	}
	return store.Found{Entry: entry, Soft: max(byMarks, byGroups) == softlyPurged}, nil
}

// explain turns Redis's refusal for lack of memory into store.ErrFull.
func explain(err error) error {
	if err != nil && redis.IsOOMError(err) {
		return store.ErrFull
	}
	return err
}
