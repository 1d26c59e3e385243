package redistore

import (
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

const (
	maxWaitingSweeps = 4096
	sweepLife        = 10 * time.Minute
	// sweptBytes is about how much of one hash a sweep reads, where it has to tell old values from new.
	sweptBytes = 256 << 10
)

// sweep frees the entries of a purged mark, or of a purged key's owners. They are void already, so it may be lost.
type sweep struct {
	members string          // a sorted set of the hashes to visit
	purged  *redisconn.Call // its reply is the time of the purge
}

// sweep takes the first steps at once, so that a small purge leaves nothing to see in Redis.
func (s *Store) sweep(sweeps []sweep) {
	const atOnce = 4
	for i, sw := range sweeps {
		if i >= atOnce || s.sweepStep(sw) {
			select {
			case s.sweeps <- sw:
			default:
			}
		}
	}
}

func (s *Store) sweepInBackground() {
	for {
		select {
		case <-s.tasks.Context().Done():
			return
		case sw := <-s.sweeps:
			for s.sweepStep(sw) {
				if !background.Sleep(s.tasks.Context(), time.Millisecond) { // leaves Redis to the readers
					return
				}
			}
		}
	}
}

func (s *Store) sweepStep(sw sweep) (more bool) {
	popped := redisconn.Command("zpopmax", sw.members, callsAtOnce)
	if s.conn.Send(redisconn.Control(popped)) != nil {
		return false
	}
	pairs, _ := popped.StringSlice()
	var calls []*redisconn.Call
	for i := 0; i < len(pairs); i += 2 {
		hash := []string{s.conn.Prefix + pairs[i]}
		calls = append(calls, redisconn.Script(sweepScript, hash, sw.purged.Val(), sweptBytes))
	}
	return s.conn.Send(redisconn.Control(calls...)) == nil && len(calls) == callsAtOnce
}
