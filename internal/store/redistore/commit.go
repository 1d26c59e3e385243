package redistore

import (
	"errors"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// Commit implements store.Lease. It takes one round trip, and at least two more if the backend named groups.
func (l *redisLease) Commit(keep time.Duration, puts ...store.Put) error {
	if !l.end() {
		return store.ErrPurged
	}
	defer l.stopRenewing() // the lease is renewed until here, since a large body may have to wait for its turn
	err := l.commit(max(keep, time.Millisecond), puts)
	if err != nil {
		l.giveBack()
	}
	end := store.Finished
	if errors.Is(err, store.ErrPurged) {
		end = store.Voided
	}
	l.store.fills.End(l.id, end)
	return explain(err)
}

func (l *redisLease) commit(keep time.Duration, puts []store.Put) error {
	s := l.store
	home := s.homeOf(l.slot)
	member := l.slot.Key // the hash that gets the entries, as the marks list it for a sweep
	if l.apart {
		member = strings.TrimPrefix(home.ownersHash, s.conn.Prefix)
	}
	pairs, size, err := l.encode(puts, member, keep)
	if err != nil {
		return err
	}

	reserved := footprint(size)
	if err := s.reserve(reserved); err != nil {
		return err
	}
	defer s.room.committed(reserved)

	calls := l.commitCalls(home, member, keep, pairs)
	marks := l.marksToJoin(member, puts, keep)
	request := redisconn.Request{Kind: redisconn.Commit, Size: size, Calls: calls, Shared: marks}
	if err := s.conn.Send(request); err != nil {
		return err
	}

	// If a mark has changed since the lookup, the entry is in Redis now, but its seal makes it void.
	evicted, _ := calls[len(calls)-1].Int64()
	if evicted < 0 || !l.stands(marks) {
		return store.ErrPurged
	}
	s.conn.Report.EvictedVariants.Add(float64(evicted))
	s.memory.dropReplaced(puts)
	return nil
}

// pair is a field of an entry's hash with its value, whose first scriptBytes are still to be written.
type pair struct {
	field string
	value []byte
}

// encode seals each entry, and returns what to store, with the values' size.
func (l *redisLease) encode(puts []store.Put, member string, keep time.Duration) (pairs []pair, size int, _ error) {
	for _, put := range puts {
		sealed, err := l.store.sealGroups(put.Entry.Groups, l.began, member, keep)
		if err != nil {
			return nil, 0, err
		}
		value := encode(put.Entry, sealed)
		pairs = append(pairs, pair{fieldOf(put.Variant), value})
		size += len(value)
	}
	return pairs, size, nil
}

// commitCalls ends with the commit script. Only the last value may be staged, since any before it is a signpost.
func (l *redisLease) commitCalls(home home, member string, keep time.Duration, pairs []pair) (calls []*redisconn.Call) {
	s := l.store
	names := []string{home.entry}
	if home.owner != "" {
		names = append(names, home.ownersHash, s.ownersList(l.slot.Key))
	}
	listedAs := ""
	if l.apart {
		listedAs = member
	}
	args := []any{
		fieldOf(l.slot.Variant), l.id, keep.Milliseconds(), l.slot.MaxVariants,
		s.conn.Own("replaced"), home.owner, listedAs, maxMembers,
	}
	for i, p := range pairs {
		if i < len(pairs)-1 || len(p.value) < leastStaged || !hasRoomBeside(l.slot.Key) {
			args = append(args, p.field, p.value[scriptBytes:])
			continue
		}
		var stage string
		calls, stage = l.stage(p)
		names = append(names, stage)
		args = append(args, p.field, "")
	}
	return append(calls, redisconn.Script(commitScript, names, args...))
}
