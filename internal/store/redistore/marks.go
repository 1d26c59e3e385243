package redistore

import (
	"math/rand/v2"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

const (
	rootMark = "all"

	// A mark lists its keys only so that a purge can free them early. One that
	// it has shed is void all the same, and is freed when it expires.
	maxMembers      = 100_000
	maxLoggedGroups = 10_000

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
	hard, soft uint64 // digests of the epoch and the tokens
	groupPlace int64  // of the latest group purge
}

func (m marking) against(s seal) standing {
	switch {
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
	m := marking{hard: epoch, groupPlace: root[1]}
	m.add(token(root[0]))
	for _, mark := range marks[1:] {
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
	shared := append(make([]redisconn.Shared, 0, 1+len(marks)), redisconn.Shared{Name: rootMark, Make: s.makeRootRead})
	for _, mark := range marks {
		shared = append(shared, redisconn.Shared{Name: mark, Make: s.makeMarkRead})
	}
	return shared
}

func (s *Store) readRoot(keep time.Duration, check ...any) *redisconn.Call {
	return redisconn.Script(rootScript, []string{s.conn.Own(rootMark)}, append([]any{int64(newToken()), keep.Milliseconds()}, check...)...)
}

func (s *Store) readMark(mark string, keep time.Duration, join ...any) *redisconn.Call {
	return redisconn.Script(markScript, []string{s.conn.Own(mark)}, append([]any{int64(newToken()), keep.Milliseconds()}, join...)...)
}

func (s *Store) joinMark(mark, key string, keep time.Duration) *redisconn.Call {
	return s.readMark(mark, keep, key, maxMembers)
}

// groupStanding compares the groups that an entry's backend named.
func (s *Store) groupStanding(entry *store.Entry, sealed seal) (worst standing, _ error) {
	if len(entry.Groups) == 0 {
		return intact, nil
	}
	groups := s.marksOf(entry.Groups)[1:]
	first := groups[0].Make(groups[0].Name)
	if err := s.conn.Read(first, groups[1:]); err != nil {
		return void, err
	}
	groups[0].Call = first
	for i, group := range groups {
		worst = max(worst, sealed.groups[i].against(tokenOf(group.Call)))
	}
	return worst, nil
}
