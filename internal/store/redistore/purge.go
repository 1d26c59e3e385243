package redistore

import (
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/fleet"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// callsAtOnce is the most calls in one step of a long list. They keep Redis busy for about a millisecond.
const callsAtOnce = 200

// purgeChain has each script that erase sends.
var purgeChain = redisconn.NewChain(
	source("log_groups"),
	source("shared", "purge_key"),
	source("shared", "purge_mark"),
	source("shared", "purge_shared_mark"),
	fleet.AnnounceSource,
)

// erase applies a purge to Redis, then sends the call that announces it, and returns what is left to free.
// It may run again for the same purge.
func (s *Store) erase(purge *invalidate.Purge, announce *redisconn.Call) ([]sweep, error) {
	steps := s.stepsOf(purge)
	calls := make([]*redisconn.Call, len(steps))
	for i, step := range steps {
		calls[i] = step.purged
	}
	if err := s.sendInOrder(s.logGroups(purge.Marks), calls, announce); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(steps, func(step sweep) bool { return step.purged.Val() == int64(0) }), nil
}

// sendInOrder sends the three parts of a purge, each after the one before. That takes one round trip where they can
// run as one script.
func (s *Store) sendInOrder(logs, erasures []*redisconn.Call, announce *redisconn.Call) error {
	last := []*redisconn.Call{announce}
	if sent, err := s.conn.SendChained(redisconn.Purge, purgeChain, slices.Concat(logs, erasures, last)); sent {
		return err
	}
	for _, log := range logs {
		if err := s.conn.Send(redisconn.Control(log)); err != nil {
			return err
		}
	}
	if err := s.sendInSteps(redisconn.Purge, erasures); err != nil {
		return err
	}
	return s.sendInSteps(redisconn.Purge, last)
}

func (s *Store) stepsOf(purge *invalidate.Purge) (steps []sweep) {
	if purge.All {
		root := []string{s.conn.Own(rootMark)}
		steps = append(steps, sweep{purged: redisconn.Script(purgeMarkScript, root, purge.Soft)})
	}
	for _, key := range purge.Keys {
		steps = append(steps, s.purgeKey(key, purge))
	}
	for _, mark := range purge.ReachedMarks() {
		steps = append(steps, s.purgeMark(mark, purge))
	}
	return steps
}

func (s *Store) purgeKey(key string, purge *invalidate.Purge) sweep {
	var members string
	names := []string{s.conn.Prefix + key}
	if hasRoomBeside(key) {
		members = s.conn.Beside(names[0], "swept:"+s.fleet.NewID())
		names = append(names, s.ownersList(key), members)
	}
	return sweep{members, redisconn.Script(purgeKeyScript, names, purge.Soft, sweepLife.Milliseconds())}
}

func (s *Store) purgeMark(mark invalidate.Mark, purge *invalidate.Purge) sweep {
	name := s.conn.Own(mark.String())
	if mark.Shared() {
		args := []any{purge.Soft}
		for _, carrier := range purge.Spared {
			args = append(args, carrier)
		}
		return sweep{name, redisconn.Script(purgeSharedMarkScript, []string{name}, args...)}
	}
	if mark.IsOfReadSet() { // it lists nothing to sweep
		return sweep{purged: redisconn.Script(purgeMarkScript, []string{name}, purge.Soft)}
	}
	members := name + "swept:" + s.fleet.NewID()
	call := redisconn.Script(purgeMarkScript, []string{name, members}, purge.Soft, sweepLife.Milliseconds())
	return sweep{members, call}
}

// sendInSteps sends a long list in several round trips, so that Redis can serve other clients in between.
func (s *Store) sendInSteps(kind redisconn.Kind, calls []*redisconn.Call) error {
	for step := range slices.Chunk(calls, callsAtOnce) {
		if err := s.conn.Send(redisconn.Request{Kind: kind, Calls: step}); err != nil {
			return err
		}
	}
	return nil
}
