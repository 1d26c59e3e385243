package redistore

import (
	"encoding/binary"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// hints remember the variants that were lately found fresh, and their size. They are kept only where the next request
// is likely to go to Redis again: without a memory tier, or for a large body. Such a variant is read with a plain
// command, which costs Redis much less than the lookup script. The reply is checked, so a wrong hint only costs a call.
type hints [1 << 16]atomic.Pointer[hint]

type hint struct {
	variant keys.Variant
	size    int
	apart   bool
	watch   *store.Watch
	head    string // the first bytes of the value, which tell one commit from another
	stored  time.Time
	lasts   time.Duration
}

func (hs *hints) cellOf(variant keys.Variant) *atomic.Pointer[hint] {
	return &hs[binary.BigEndian.Uint16(variant[:])]
}

func (hs *hints) get(variant keys.Variant) *hint {
	if h := hs.cellOf(variant).Load(); h != nil && h.variant == variant {
		return h
	}
	return nil
}

func (hs *hints) drop(h *hint) { hs.cellOf(h.variant).CompareAndSwap(h, nil) }

func (s *Store) noteHint(slot *store.Slot, entry *store.Entry, reply *lookupReply, began moment) {
	large := len(reply.value) > redisconn.LargeBody
	if entry.IsSignpost() || !large && (s.memory.on() || reply.foundApart) {
		return
	}
	s.hints.cellOf(slot.Variant).Store(&hint{
		variant: slot.Variant,
		size:    len(reply.value),
		apart:   reply.foundApart,
		// Groups are left out, or the hints could take more memory than the entries.
		watch:  store.NewWatch(began.purges, store.NamesOf(slot.Key, slot.Marks, nil)),
		head:   strings.Clone(reply.value[:scriptBytes]),
		stored: entry.Stored,
		lasts:  entry.Lasts(policy.Unlimited),
	})
}

// readHinted returns the entry that a hint promises, if Redis still holds it intact.
func (s *Store) readHinted(slot *store.Slot, h *hint, maxAge time.Duration, began moment) (*store.Entry, error) {
	if h.apart || began.time.Sub(h.stored) >= min(maxAge, h.lasts) || s.memory.purges.Purged(h.watch) {
		return nil, nil
	}
	call := redisconn.Command("hmget", s.conn.Prefix+slot.Key, fieldOf(slot.Variant), softPurgesField, stateField)
	marks := s.marksOf(slot)
	err := s.read(h.size, call, marks)
	if redisconn.Refused(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	reply, _ := call.Slice()
	value, _ := reply[0].(string)
	softPurges, _ := reply[1].(string)
	state, _ := reply[2].(string)
	if !h.matches(value, softPurges) {
		return nil, nil
	}
	marked := readMarking(began.epoch, marks)
	found, err := s.open(value, h.stored, marked)
	if found.Entry == nil || found.Soft {
		return nil, err
	}
	s.memory.put(slot, found.Entry, generationOf(state), marked.credentials, began)
	return found.Entry, nil
}

// matches reports whether a value is of the same commit, with no soft purge since.
func (h *hint) matches(value, softPurges string) bool {
	if !strings.HasPrefix(value, h.head) {
		return false
	}
	atCommit := binary.BigEndian.Uint32([]byte(h.head[scriptBytes-4:]))
	if softPurges == "" {
		return atCommit == 0
	}
	return softPurges == strconv.FormatUint(uint64(atCommit), 10)
}
