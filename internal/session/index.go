package session

import (
	_ "embed"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	// rejoinAfter is how long a node trusts that a session it has added is still in the index.
	rejoinAfter   = 10 * time.Second
	maxRemembered = 100_000
	// defaultLife is what connect-redis gives a session whose cookie does not expire.
	defaultLife = 24 * time.Hour

	pruneSample = 20
)

//go:embed join.lua
var joinSource string

var joinScript = redis.NewScript(joinSource)

type joining struct {
	index string
	at    time.Time
}

// Indexed reports whether sessions join an index.
func (s *Sessions) Indexed() bool { return s.index != nil }

// Seen reports whether this node has lately brought a session's index up to date.
func (s *Sessions) Seen(id string) bool {
	last, _ := s.joined.GetIfPresent(id)
	return time.Since(last.at) < rejoinAfter
}

// indexOf is empty for a session that lacks a value of the index.
func (s *Sessions) indexOf(record *keys.Document) string {
	values, state := s.params.Read(&keys.Request{Session: record}, nil)
	if record == nil || state != keys.Present {
		return ""
	}
	return s.key(values)
}

func (s *Sessions) key(values []string) string {
	key, _ := s.index.Append(nil, s.params, values)
	return string(key)
}

// Join adds a session to its index, if it has one. A failure is made good when the session is next seen.
func (s *Sessions) Join(id string, record *keys.Document) {
	if !s.Indexed() || record != nil && !record.IsObject() {
		return
	}
	index := s.indexOf(record)
	if last, _ := s.joined.GetIfPresent(id); last.index == index && time.Since(last.at) < rejoinAfter {
		return
	}
	if index != "" {
		if err := s.add(id, index, record); err != nil {
			s.conn.Report.Quiet().Warn("cannot add a session to its index", zap.Error(err))
			return
		}
	}
	s.joined.Set(id, joining{index, time.Now()})
}

func (s *Sessions) add(id, index string, record *keys.Document) error {
	life := redisconn.Command("pttl", s.Prefix+id)
	if err := s.conn.Run(life); err != nil {
		return err
	}
	keep, _ := life.Int64()
	if keep != -1 {
		// Each request may give the session its full life again before it next joins.
		full, err := strconv.ParseInt(record.Member("cookie", "originalMaxAge").Text, 10, 64)
		if err != nil {
			full = defaultLife.Milliseconds()
		}
		keep = max(keep, full) + time.Minute.Milliseconds()
	}
	joined := redisconn.Script(joinScript, []string{index}, id, keep, pruneSample)
	if err := s.conn.Run(joined); err != nil {
		return err
	}
	sample, _ := joined.StringSlice()
	return s.prune(index, sample)
}

func (s *Sessions) prune(index string, members []string) error {
	checks := s.each("exists", members)
	if err := s.conn.Run(checks...); err != nil {
		return err
	}
	var dead []string
	for i, check := range checks {
		if check.Val() == int64(0) {
			dead = append(dead, members[i])
		}
	}
	return s.remove(index, dead)
}

func (s *Sessions) each(command string, ids []string) (calls []*redisconn.Call) {
	for _, id := range ids {
		calls = append(calls, redisconn.Command(command, s.Prefix+id))
	}
	return calls
}

func (s *Sessions) remove(index string, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	args := []any{"srem", index}
	for _, id := range ids {
		args = append(args, id)
	}
	return s.conn.Run(redisconn.Command(args...))
}
