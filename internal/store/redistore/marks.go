package redistore

import (
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	rootMark = "all"

	// A mark lists its keys only so that a purge can free them early. One that
	// it has shed is void all the same, and is freed when it expires.
	maxMembers = 100_000

	softBits = 19
)

// token is the state of a mark. An entry holds only while each of its marks has
// the token that it had before the entry was fetched. A purge removes the mark,
// as an eviction might, and the next reader draws a new one; a soft purge adds one.
type token int64

func newToken() token { return token(1+rand.Int64N(1<<33-2)) << softBits } // exact as a Redis score

func (t token) hard() uint64 { return uint64(t >> softBits) }

// standing is how an entry compares with its marks.
type standing uint8

const (
	intact standing = iota
	softlyPurged
	void
)

func (t token) against(now token) standing {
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
	hard       uint64 // a digest of the epoch and the tokens
	soft       uint64 // the sum of the tokens' soft purges
	log        logID
	groupPlace int64 // of the latest group purge
	// unspelled is the state without the marks of other spellings, if the slot has those. Earlier releases sealed their
	// entries without them, and such entries still count.
	unspelled *marking
}

func (m marking) against(s seal) standing {
	switch {
	case m.hard != s.hard && m.unspelled != nil:
		return m.unspelled.against(s)
	case m.hard != s.hard:
		return void
	case m.soft != s.soft:
		return softlyPurged
	}
	return intact
}

// readMarking reads the replies for the root and then each mark.
func readMarking(epoch uint64, marks []redisconn.Shared) marking {
	root, _ := marks[0].Call.Int64Slice()
	if len(root) != 2 {
		return marking{}
	}
	m := marking{hard: epoch, log: logID{epoch, token(root[0]).hard()}, groupPlace: root[1]}
	m.add(token(root[0]))
	for _, mark := range marks[1:] {
		if parsed, _ := invalidate.ParseMark(mark.Name); parsed.Kind == invalidate.OfSpelling {
			m.unspelled = new(m)
		}
		m.add(tokenOf(mark.Call))
	}
	return m
}

func (m *marking) add(t token) {
	const fnvPrime = 1099511628211 // the tokens are random already, so a plain mix will do
	m.hard = (m.hard ^ t.hard()) * fnvPrime
	m.soft += uint64(t) & (1<<softBits - 1)
}

func tokenOf(call *redisconn.Call) token {
	value, _ := call.Int64()
	return token(value)
}

// marksOf lists the root and the given marks, to be read in a batch.
func (s *Store) marksOf(marks []string) []redisconn.Shared {
	shared := make([]redisconn.Shared, 0, 1+len(marks))
	shared = append(shared, redisconn.Shared{Name: rootMark, Make: s.makeRootRead})
	for _, mark := range marks {
		shared = append(shared, redisconn.Shared{Name: mark, Make: s.makeMarkRead})
	}
	return shared
}

// marksToJoin is marksOf for a commit, which keeps the marks for as long as its entry and lists that in them.
func (s *Store) marksToJoin(marks []string, member string, keep time.Duration) []redisconn.Shared {
	keeping := "\n" + strconv.FormatInt(keep.Milliseconds(), 10)
	shared := make([]redisconn.Shared, 0, 1+len(marks))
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
	return redisconn.Script(rootScript, []string{s.conn.Own(rootMark)}, int64(newToken()), keep.Milliseconds())
}

// readMark takes a mark as a slot carries it.
func (s *Store) readMark(carried string, keep time.Duration) *redisconn.Call {
	mark, carrier := invalidate.ParseMark(carried)
	name := []string{s.conn.Own(mark.String())}
	if mark.Shared() {
		return redisconn.Script(sharedMarkScript, name, int64(newToken()), keep.Milliseconds(), carrier)
	}
	return redisconn.Script(markScript, name, int64(newToken()), keep.Milliseconds())
}

// joinMark is readMark that also lists a hash in the mark, unless that is shared.
func (s *Store) joinMark(carried, member string, keep time.Duration) *redisconn.Call {
	if mark, _ := invalidate.ParseMark(carried); mark.Shared() {
		return s.readMark(carried, keep)
	}
	name := []string{s.conn.Own(carried)}
	return redisconn.Script(markScript, name, int64(newToken()), keep.Milliseconds(), member, maxMembers)
}
