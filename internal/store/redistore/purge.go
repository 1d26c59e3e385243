package redistore

import (
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	callsAtOnce      = 200 // keeps Redis busy for about a millisecond
	maxWaitingSweeps = 4096
	sweepLife        = 10 * time.Minute
)

func (s *Store) erase(purge *invalidate.Purge, marks []string) ([]sweep, error) {
	root := []string{s.conn.Own(rootMark)}
	for groups := range slices.Chunk(purge.GroupMarks(), callsAtOnce) {
		args := []any{maxLoggedGroups}
		for _, group := range groups {
			args = append(args, group)
		}
		if err := s.conn.Run(redisconn.Script(logGroupsScript, root, args...)); err != nil {
			return nil, err
		}
	}
	var calls []*redisconn.Call
	if purge.All {
		calls = append(calls, redisconn.Script(purgeMarkScript, root, purge.Soft))
	}
	for _, key := range purge.Keys {
		calls = append(calls, redisconn.Script(purgeKeyScript, []string{s.conn.Prefix + key}, purge.Soft))
	}
	var sweeps []sweep
	for _, mark := range marks {
		members := s.conn.Own(mark) + "swept:" + s.newID()
		call := redisconn.Script(purgeMarkScript, []string{s.conn.Own(mark), members}, purge.Soft, sweepLife.Milliseconds())
		calls, sweeps = append(calls, call), append(sweeps, sweep{members, call})
	}
	if err := s.runInSteps(calls); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(sweeps, func(sw sweep) bool { return sw.purged.Val() == int64(0) }), nil
}

func (s *Store) runInSteps(calls []*redisconn.Call) error {
	for step := range slices.Chunk(calls, callsAtOnce) {
		if err := s.conn.Run(step...); err != nil {
			return err
		}
	}
	return nil
}

// sweep frees the entries of a purged mark. They are void already, so a sweep may be lost.
type sweep struct {
	members string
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
		case <-s.closed:
			return
		case sw := <-s.sweeps:
			for s.sweepStep(sw) {
				select {
				case <-s.closed:
					return
				case <-time.After(time.Millisecond): // leaves Redis to the readers
				}
			}
		}
	}
}

func (s *Store) sweepStep(sw sweep) (more bool) {
	popped := redisconn.Command("zpopmax", sw.members, callsAtOnce)
	if s.conn.Run(popped) != nil {
		return false
	}
	pairs, _ := popped.StringSlice()
	var calls []*redisconn.Call
	for i := 0; i < len(pairs); i += 2 {
		calls = append(calls, redisconn.Script(sweepScript, []string{s.conn.Prefix + pairs[i]}, sw.purged.Val()))
	}
	return s.runInSteps(calls) == nil && len(calls) == callsAtOnce
}
