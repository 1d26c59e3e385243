package session

import (
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

const (
	pruneDelay    = time.Second
	pruneSample   = 64
	maxPruneSteps = 100
)

// pruneSoon sheds an index's dead members off the request's path, once for all who use it meanwhile.
func (s *Sessions) pruneSoon(index string) {
	if index == "" {
		return
	}
	if _, due := s.pruning.LoadOrStore(index, nil); due {
		return
	}
	time.AfterFunc(pruneDelay, func() {
		s.pruning.Delete(index)
		for range maxPruneSteps {
			if !s.pruneSome(index) {
				return
			}
		}
	})
}

// pruneSome reports whether there may be more to do. After a failure, the index's next use tries again.
func (s *Sessions) pruneSome(index string) (more bool) {
	sample := redisconn.Command("srandmember", index, pruneSample)
	if s.conn.Run(sample) != nil {
		return false
	}
	members, _ := sample.StringSlice()
	checks := s.each("exists", members)
	if s.conn.Run(checks...) != nil {
		return false
	}
	var dead []string
	for i, check := range checks {
		if check.Val() == int64(0) {
			dead = append(dead, members[i])
		}
	}
	return dead != nil && s.remove(index, dead) == nil
}
