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

// hints say which variants were lately found fresh, on a node without a memory
// tier. Such a variant is read with a plain command, which costs Redis a fraction
// of the lookup script. A hint proves nothing: a wrong one costs a round trip.
type hints [1 << 16]atomic.Pointer[hint]

type hint struct {
	variant keys.Variant
	watch   store.Watch
	head    string // what the commit script wrote before the value
	stored  time.Time
	lasts   time.Duration
}

func (h *hints) of(variant keys.Variant) *atomic.Pointer[hint] {
	return &h[binary.BigEndian.Uint16(variant[:])]
}

func (s *Store) noteHint(slot *store.Slot, entry *store.Entry, value string, since uint64) {
	if !s.memory.on() && !entry.IsSignpost() {
		s.hints.of(slot.Variant).Store(&hint{
			slot.Variant, watchOf(slot, entry, since), strings.Clone(value[:scriptBytes]), entry.Stored, entry.Lasts(policy.Unlimited),
		})
	}
}

// readHinted returns the entry that a hint promises, if Redis still holds it intact.
func (s *Store) readHinted(slot *store.Slot, maxAge time.Duration, asked time.Time, epoch uint64) (*store.Entry, error) {
	h := s.hints.of(slot.Variant).Load()
	if h == nil || h.variant != slot.Variant || asked.Sub(h.stored) >= min(maxAge, h.lasts) || s.memory.on() || s.memory.purges.Purged(h.watch) {
		return nil, nil
	}
	call, marks := redisconn.Command("hmget", s.conn.Prefix+slot.Key, fieldOf(slot.Variant), "~"), s.marksOf(slot.Marks)
	if err := s.conn.Read(call, marks); err != nil && !redisconn.Refused(err) {
		return nil, err
	} else if err == nil && h.matches(call) {
		value, _ := call.Val().([]any)[0].(string)
		if found, err := s.open(value, h.stored, readMarking(epoch, marks)); err != nil || found.Entry != nil && !found.Soft {
			return found.Entry, err
		}
	}
	s.hints.of(slot.Variant).CompareAndSwap(h, nil)
	return nil, nil
}

// matches reports whether a reply has the same commit, and no soft purge since.
func (h *hint) matches(call *redisconn.Call) bool {
	reply, _ := call.Slice()
	value, _ := reply[0].(string)
	softPurges, counted := reply[1].(string)
	atCommit := binary.BigEndian.Uint32([]byte(h.head[scriptBytes-4:]))
	return strings.HasPrefix(value, h.head) && (!counted && atCommit == 0 || softPurges == strconv.FormatUint(uint64(atCommit), 10))
}
