package redistore

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	rootMark = "all"

	// maxMembers bounds the hashes that a mark lists. The list only serves to free them early: a hash
	// that has dropped off it is still voided by a purge, and is freed when it expires.
	maxMembers = 100_000

	// softBits is how many low bits of a nonce count its soft purges.
	softBits = 19
)

// nonce is the random number that a mark holds. An entry counts only while each of its marks has the nonce that it
// had before the entry was fetched. A purge removes the mark, and the next reader draws a new nonce.
// A soft purge adds 1 to the nonce instead.
type nonce int64

// newNonce has 52 bits, so that a Redis score holds it exactly.
func newNonce() nonce { return nonce(1+rand.Int64N(1<<33-2)) << softBits }

func (n nonce) hard() uint64 { return uint64(n >> softBits) }

// standing is how an entry compares with its marks.
type standing uint8

const (
	intact standing = iota
	softlyPurged
	void
)

func (n nonce) against(now nonce) standing {
	switch {
	case n == now:
		return intact
	case n.hard() == now.hard():
		return softlyPurged
	}
	return void
}

// marking is the state of a slot's marks at one moment.
type marking struct {
	hard        uint64 // a digest of the epoch and the nonces
	soft        uint64 // the sum of the nonces' soft purges
	log         logID
	groupPlace  int64 // the place of the latest purge in the group log
	credentials credentialsState
	// unspelled is the state without the marks of other spellings, if the slot has those. Earlier releases
	// sealed their entries without them, and such entries still count.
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

func (m *marking) add(n nonce) {
	const fnvPrime = 1099511628211 // the nonces are random already, so a plain mix will do
	m.hard = (m.hard ^ n.hard()) * fnvPrime
	m.soft += uint64(n) & (1<<softBits - 1)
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

// marksToJoin is marksOf for a commit. Its calls keep each mark for as long as the entry, and list the entry in it,
// so that a purge can free the entry. hash is where the puts are stored.
func (l *redisLease) marksToJoin(hash string, puts []store.Put, keep time.Duration) []redisconn.Shared {
	s := l.store
	keeping := "\n" + strconv.FormatInt(keep.Milliseconds(), 10)
	shared := make([]redisconn.Shared, 0, 2+len(l.slot.Marks))
	add := func(name string, call func() *redisconn.Call) {
		shared = append(shared, redisconn.Shared{Name: name, Make: func(string) *redisconn.Call { return call() }})
	}
	add(rootMark+keeping, func() *redisconn.Call { return s.readRoot(keep) })
	route := routeOf(l.slot)
	for _, carried := range l.slot.Marks {
		mark, carrier := invalidate.ParseMark(carried)
		switch {
		case !mark.Shared():
			add(carried+keeping+"\n"+hash, func() *redisconn.Call { return s.joinMark(carried, hash, keep) })
		case carrier == mark.Route+"/"+route:
			variants := listedVariants(hash, puts)
			join := func() *redisconn.Call { return s.joinSharedMark(carried, variants, keep) }
			add(carried+keeping+"\n"+variants, join)
		default: // the carrier is a whole config, which is purged only after a reload, and not worth a list
			add(carried+keeping, func() *redisconn.Call { return s.readMark(carried, keep) })
		}
	}
	if l.slot.Credentials != "" {
		shared = append(shared, s.joinCredentials(l.slot.Credentials, l.began.credentials.nonce, keep))
	}
	return shared
}

// listedVariants is how a shared mark lists a commit: the hash, a line break, and the fields. It names the fields
// because the hash may also hold variants of another site, which a purge of the mark must leave.
func listedVariants(hash string, puts []store.Put) string {
	fields := make([]string, len(puts))
	for i, put := range puts {
		fields[i] = fieldOf(put.Variant)
	}
	return hash + "\n" + strings.Join(fields, " ")
}

func (s *Store) readRoot(keep time.Duration) *redisconn.Call {
	return redisconn.Script(rootScript, []string{s.conn.Own(rootMark)}, int64(newNonce()), keep.Milliseconds())
}

// readMark is the call that reads a mark's nonce, and keeps the mark alive. It takes the mark as a slot carries it.
func (s *Store) readMark(carried string, keep time.Duration) *redisconn.Call {
	mark, carrier := invalidate.ParseMark(carried)
	name := []string{s.conn.Own(mark.String())}
	if mark.Shared() {
		return redisconn.Script(sharedMarkScript, name, int64(newNonce()), keep.Milliseconds(), carrier)
	}
	return redisconn.Script(markScript, name, int64(newNonce()), keep.Milliseconds())
}

// joinMark is readMark that also lists a hash in a mark that is not shared.
func (s *Store) joinMark(mark, hash string, keep time.Duration) *redisconn.Call {
	name := []string{s.conn.Own(mark)}
	return redisconn.Script(markScript, name, int64(newNonce()), keep.Milliseconds(), hash, maxMembers)
}

// joinSharedMark is readMark that also adds variants to the list of the mark's carrier.
func (s *Store) joinSharedMark(carried, variants string, keep time.Duration) *redisconn.Call {
	mark, carrier := invalidate.ParseMark(carried)
	name := s.conn.Own(mark.String())
	names := []string{name, name + "list:" + carrier}
	args := []any{int64(newNonce()), keep.Milliseconds(), carrier, variants, maxMembers}
	return redisconn.Script(sharedMarkScript, names, args...)
}
