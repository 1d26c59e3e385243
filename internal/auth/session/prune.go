package session

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

const (
	// pruneDelay is the time between rounds.
	pruneDelay = time.Second
	// pruneBatch members are looked at in one round trip, and up to mostPruned if one of the first is dead.
	pruneBatch = 64
	mostPruned = 6400
	// maxDue bounds the indexes of one round. Any other has its turn when it is next used.
	maxDue = 10_000
)

// pruner sheds the dead members of the indexes in use, off the requests' path.
//
// A member goes only if it is dead in two rounds running: a backend adds it
// while it handles a login, and express-session saves the record after that.
type pruner struct {
	sessions *Sessions
	owner    *background.Group

	mu      sync.Mutex
	due     map[string]bool
	running bool
}

// soon has an index pruned, once for all who use it before the next round.
func (p *pruner) soon(index string) {
	if index == "" {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.due == nil {
		p.due = map[string]bool{}
	}
	if len(p.due) < maxDue {
		p.due[index] = true
	}
	if !p.running {
		p.running = p.owner.Go(p.run)
	}
}

// run makes rounds until there is nothing left to do. After a failure, an index's next use tries again.
func (p *pruner) run() {
	ctx := p.owner.Context()
	suspects := map[string][]string{}
	for background.Sleep(ctx, pruneDelay) {
		for index, members := range suspects {
			p.removeDead(ctx, index, members)
		}
		clear(suspects)
		for index := range p.takeDue() {
			if dead := p.findDead(ctx, index); dead != nil {
				suspects[index] = dead
			}
		}
		if len(suspects) == 0 && p.stopIfIdle() {
			return
		}
	}
}

func (p *pruner) takeDue() map[string]bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	due := p.due
	p.due = nil
	return due
}

func (p *pruner) stopIfIdle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = p.due != nil
	return !p.running
}

func (p *pruner) findDead(ctx context.Context, index string) (dead []string) {
	if ctx.Err() != nil {
		return nil
	}
	members, _ := p.sessions.sample(index, pruneBatch)
	dead = p.deadAmong(index, members)
	if dead == nil || len(members) < pruneBatch {
		return dead
	}
	dead = nil
	members, _ = p.sessions.sample(index, mostPruned)
	for batch := range slices.Chunk(members, pruneBatch) {
		if ctx.Err() != nil {
			return nil
		}
		dead = append(dead, p.deadAmong(index, batch)...)
	}
	return dead
}

func (p *pruner) removeDead(ctx context.Context, index string, suspects []string) {
	for batch := range slices.Chunk(suspects, pruneBatch) {
		if ctx.Err() != nil || p.sessions.remove(index, p.deadAmong(index, batch)) != nil {
			return
		}
	}
}

// deadAmong finds none if Redis fails. It also makes the index outlive
// the others, which the backend may have added and no request has shown.
func (p *pruner) deadAmong(index string, members []string) (dead []string) {
	s := p.sessions
	lives, err := s.livesOf(members)
	if err != nil {
		return nil
	}
	for i, life := range lives {
		if life == noKey {
			dead = append(dead, members[i])
		}
	}
	if len(dead) < len(members) {
		keep := longest(lives)
		if keep != noExpiry {
			keep += indexMargin.Milliseconds()
		}
		extend := redisconn.Script(joinScript, []string{index}, "", keep)
		_ = s.conn.Send(redisconn.Control(extend)) // the next round tries again
	}
	return dead
}

// livesOf is the PTTL of each member's session.
func (s *Sessions) livesOf(members []string) (lives []int64, _ error) {
	if len(members) == 0 {
		return nil, nil
	}
	callsOf := make([][]*redisconn.Call, len(members))
	for i, member := range members {
		callsOf[i] = each("pttl", s.keysOf(member))
	}
	if err := s.conn.Send(redisconn.Control(slices.Concat(callsOf...)...)); err != nil {
		return nil, err
	}
	for _, calls := range callsOf {
		var ofKeys []int64
		for _, call := range calls {
			life, _ := call.Int64()
			ofKeys = append(ofKeys, life)
		}
		lives = append(lives, longest(ofKeys))
	}
	return lives, nil
}

func longest(lives []int64) int64 {
	if slices.Contains(lives, noExpiry) {
		return noExpiry
	}
	return slices.Max(lives)
}
