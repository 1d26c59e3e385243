package redistore

import (
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

const (
	maxWaitingSweeps = 4096
	// sweepsAtOnce is how many sweeps of one purge take their first step before the purge returns.
	sweepsAtOnce = 4
	sweepLife    = 10 * time.Minute
	// sweptBytes is about how much of one hash a sweep reads, where it has to tell old values from new.
	sweptBytes = 256 << 10
)

// sweep frees the memory of what one purge script has voided. It is only a saving, so it may be lost.
type sweep struct {
	// name is a shared mark, or else the sorted set to which the script has moved the hashes to visit.
	name   string
	purged *redisconn.Call
}

// sweepStep frees some entries, and reports whether there may be more.
type sweepStep func() (more bool)

// sweep starts the sweeps of a purge. A small purge of keys or plain marks leaves nothing behind when it returns.
func (s *Store) sweep(sweeps []sweep) {
	for i, sw := range sweeps {
		switch reply := sw.purged.Val().(type) {
		case int64:
			step := func() bool { return s.sweepMoved(sw.name, reply) }
			if i >= sweepsAtOnce || step() {
				s.sweepLater(step)
			}
		case []any:
			purged, _ := reply[0].(int64)
			for _, list := range reply[1:] {
				s.sweepLater(s.carriersSweep(sw.name+list.(string), purged))
			}
		}
	}
}

func (s *Store) sweepLater(step sweepStep) {
	select {
	case s.sweeps <- step:
	default:
	}
}

func (s *Store) sweepInBackground() {
	for {
		select {
		case <-s.tasks.Context().Done():
			return
		case step := <-s.sweeps:
			for step() {
				if !background.Sleep(s.tasks.Context(), time.Millisecond) { // leaves Redis to the readers
					return
				}
			}
		}
	}
}

// sweepMoved takes one step through a list that no fill adds to any more. purged is the purge's time in ms.
func (s *Store) sweepMoved(list string, purged int64) (more bool) {
	popped := redisconn.Command("zpopmax", list, callsAtOnce)
	if s.conn.Send(redisconn.Control(popped)) != nil {
		return false
	}
	pairs, _ := popped.StringSlice()
	calls, err := s.sweepMembers(pairs, purged)
	return err == nil && len(calls) == callsAtOnce
}

// carriersSweep goes through the list of one carrier of a shared mark. Fills go on adding to that list.
func (s *Store) carriersSweep(list string, purged int64) sweepStep {
	rank := 0
	return func() bool {
		visited, kept := s.sweepListed(list, rank, callsAtOnce, purged)
		rank += kept
		return visited == callsAtOnce
	}
}

// sweepListed visits some members of a list that is in use, and takes those off it that it has freed.
func (s *Store) sweepListed(list string, rank, count int, purged int64) (visited, kept int) {
	page := redisconn.Command("zrange", list, rank, rank+count-1, "withscores")
	if count == 0 || s.conn.Send(redisconn.Control(page)) != nil {
		return 0, 0
	}
	pairs, _ := page.StringSlice()
	calls, err := s.sweepMembers(pairs, purged)
	if err != nil {
		return 0, 0
	}
	var freed []any
	for i, call := range calls {
		if call.Val() == int64(0) {
			freed = append(freed, pairs[2*i], pairs[2*i+1])
		}
	}
	if s.conn.Send(redisconn.Control(redisconn.Script(unlistScript, []string{list}, freed...))) != nil {
		return 0, 0
	}
	return len(calls), len(calls) - len(freed)/2
}

// sweepMembers takes a list's members with their scores. A member is a hash, or some variants as listedVariants has it.
func (s *Store) sweepMembers(pairs []string, purged int64) (calls []*redisconn.Call, _ error) {
	for i := 0; i < len(pairs); i += 2 {
		hash, fields, _ := strings.Cut(pairs[i], "\n")
		args := []any{purged, sweptBytes}
		for field := range strings.FieldsSeq(fields) {
			args = append(args, field)
		}
		calls = append(calls, redisconn.Script(sweepScript, []string{s.conn.Prefix + hash}, args...))
	}
	return calls, s.conn.Send(redisconn.Control(calls...))
}
