package redistore

import (
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	rootMark = "all"

	// A mark lists its keys only so that a purge can free them early. One that
	// it has shed is void all the same, and is freed when it expires.
	maxMembers = 100_000

	softBits = 19
)

// nonce is the state of a mark. An entry holds only while each of its marks has
// the nonce that it had before the entry was fetched. A purge removes the mark,
// as an eviction might, and the next reader draws a new one; a soft purge adds one.
type nonce int64

func newNonce() nonce { return nonce(1+rand.Int64N(1<<33-2)) << softBits } // exact as a Redis score

func (t nonce) hard() uint64 { return uint64(t >> softBits) }

// standing is how an entry compares with its marks.
type standing uint8

const (
	intact standing = iota
	softlyPurged
	void
)

func (t nonce) against(now nonce) standing {
	switch {
	case t == now:
		return intact
	case t.hard() == now.hard():
		return softlyPurged
	}
	return void
}

// marking is the state of a slot's marks at one moment.
type marking struct {
	hard        uint64 // a digest of the epoch and the nonces
	soft        uint64 // the sum of the nonces' soft purges
	log         logID
	groupPlace  int64 // of the latest group purge
	credentials credentialsState
	// unspelled is the state without the marks of other spellings, if the slot has those. Earlier releases sealed their
	// entries without them, and such entries still count.
	unspelled *marking
}

func (m marking) against(s seal) standing {
	switch {
	case s.credentials != 0 && s.credentials != m.credentials.nonce:
		return void
	case m.hard != s.hard && m.unspelled != nil:
		return m.unspelled.against(s)
	case m.hard != s.hard:
		return void
	case m.soft != s.soft:
		return softlyPurged
	}
	return intact
}

// seal is what ties an entry to this state.
func (m marking) seal() seal {
	return seal{hard: m.hard, soft: m.soft, credentials: m.credentials.nonce}
}

// readMarking reads the replies to the calls of marksOf or marksToJoin.
func readMarking(epoch uint64, marks []redisconn.Shared) marking {
	root, _ := marks[0].Call.Int64Slice()
	if len(root) != 2 {
		return marking{}
	}
	m := marking{hard: epoch, log: logID{epoch, nonce(root[0]).hard()}, groupPlace: root[1]}
	m.add(nonce(root[0]))
	if last := marks[len(marks)-1]; keys.IsCredentialsKey(last.Name) {
		m.credentials = credentialsStateOf(last.Call)
		marks = marks[:len(marks)-1]
	}
	for _, mark := range marks[1:] {
		if parsed, _ := invalidate.ParseMark(mark.Name); parsed.Kind == invalidate.OfSpelling {
			m.unspelled = new(m)
		}
		m.add(nonceOf(mark.Call))
	}
	return m
}

func (m *marking) add(t nonce) {
	const fnvPrime = 1099511628211 // the nonces are random already, so a plain mix will do
	m.hard = (m.hard ^ t.hard()) * fnvPrime
	m.soft += uint64(t) & (1<<softBits - 1)
}

func nonceOf(call *redisconn.Call) nonce {
	value, _ := call.Int64()
	return nonce(value)
}

// marksOf lists the reads of the root, of the slot's marks, and last of its credentials if it has any.
func (s *Store) marksOf(slot *store.Slot) []redisconn.Shared {
	shared := make([]redisconn.Shared, 0, 2+len(slot.Marks))
	shared = append(shared, redisconn.Shared{Name: rootMark, Make: s.makeRootRead})
	for _, mark := range slot.Marks {
		shared = append(shared, redisconn.Shared{Name: mark, Make: s.makeMarkRead})
	}
	if slot.Credentials != "" {
		shared = append(shared, redisconn.Shared{Name: slot.Credentials, Make: s.makeCredentialsRead})
	}
	return shared
}

// marksToJoin is marksOf for a commit, which keeps the marks for as long as its entry and lists that in them.
func (s *Store) marksToJoin(marks []string, member string, keep time.Duration) []redisconn.Shared {
	keeping := "\n" + strconv.FormatInt(keep.Milliseconds(), 10)
	shared := make([]redisconn.Shared, 0, 2+len(marks))
	shared = append(shared, redisconn.Shared{
		Name: rootMark + keeping,
		Make: func(string) *redisconn.Call { return s.readRoot(keep) },
	})
	for _, mark := range marks {
		shared = append(shared, redisconn.Shared{
			Name: mark + keeping + "\n" + member,
			Make: func(string) *redisconn.Call { return s.joinMark(mark, member, keep) },
		})
	}
	return shared
}

func (s *Store) readRoot(keep time.Duration) *redisconn.Call {
	return redisconn.Script(rootScript, []string{s.conn.Own(rootMark)}, int64(newNonce()), keep.Milliseconds())
}

// readMark takes a mark as a slot carries it.
func (s *Store) readMark(carried string, keep time.Duration) *redisconn.Call {
	mark, carrier := invalidate.ParseMark(carried)
	name := []string{s.conn.Own(mark.String())}
	if mark.Shared() {
		return redisconn.Script(sharedMarkScript, name, int64(newNonce()), keep.Milliseconds(), carrier)
	}
	return redisconn.Script(markScript, name, int64(newNonce()), keep.Milliseconds())
}

// joinMark is readMark that also lists a hash in the mark, unless that is shared.
func (s *Store) joinMark(carried, member string, keep time.Duration) *redisconn.Call {
	if mark, _ := invalidate.ParseMark(carried); mark.Shared() {
		return s.readMark(carried, keep)
	}
	name := []string{s.conn.Own(carried)}
	return redisconn.Script(markScript, name, int64(newNonce()), keep.Milliseconds(), member, maxMembers)
}
