package redistore

import (
	"encoding/binary"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

const (
	// leastStaged is the size from which a value is staged. Lua copies and hashes each string that it sees, and from
	// here on that costs Redis more than the further commands do.
	leastStaged = 16 << 10
	// stagedLife is how long a staged value stays if its node dies. No call to Redis takes as long.
	stagedLife = 2 * time.Minute

	// openStage makes the hash with its expiry in one step. It is sent as text: a script that Redis has not
	// loaded would be sent again, and then run after the commands that follow it.
	openStage = `redis.call('HSET', KEYS[1], '~', 0) return redis.call('PEXPIRE', KEYS[1], ARGV[1])`
)

// scriptHead is what the commit script puts before a value, as the lookup that took the lease has found it.
type scriptHead struct {
	redisTime time.Time
	received  time.Time // by this node's clock
	// softPurges holds for as long as the lease does, since a soft purge of the key removes its leases.
	softPurges uint32
}

// writeTo fills in the first bytes of a value. Its time is never ahead of Redis's, where the entry would count as
// stale: it leaves out the time that the calls travel, and a thousandth for a clock that runs fast.
func (h scriptHead) writeTo(value []byte) {
	elapsed := time.Since(h.received)
	stored := h.redisTime.Add(elapsed - elapsed/1000).UnixMilli()
	binary.BigEndian.PutUint64(value, formatVersion<<56|uint64(stored)<<8)
	binary.BigEndian.PutUint32(value[scriptBytes-4:], h.softPurges)
}

// stage returns the calls that put a large value into a hash of its own, and the name of that hash. The commit script
// follows in the same round trip, and renames or removes the hash. Until then no lookup can see the value.
func (l *redisLease) stage(p pair) (calls []*redisconn.Call, hash string) {
	s := l.store
	hash = s.conn.Beside(s.conn.Prefix+l.slot.Key, "staged:"+s.fleet.NewID())
	l.head.writeTo(p.value)
	return []*redisconn.Call{
		redisconn.Command("eval", openStage, 1, hash, stagedLife.Milliseconds()),
		redisconn.Command("hset", hash, p.field, p.value),
	}, hash
}
