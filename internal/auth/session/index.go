package session

import (
	"cmp"
	_ "embed"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	// rejoinAfter is how often a session in use extends its index's life.
	rejoinAfter   = 10 * time.Second
	maxRemembered = 100_000
	// defaultLife is what connect-redis gives a session whose cookie does not expire.
	defaultLife = 24 * time.Hour
)

//go:embed join.lua
var joinSource string

var joinScript = redis.NewScript(joinSource)

// joining is where and when this node last put a session.
type joining struct {
	index string // empty for a session that belongs in none
	at    time.Time
}

func (j joining) recent() bool { return time.Since(j.at) < rejoinAfter }

// Indexed reports whether sessions join an index.
func (s *Sessions) Indexed() bool { return s.index != nil }

// Seen reports whether this node has lately brought a session's index up to date.
func (s *Sessions) Seen(id string) bool {
	last, _ := s.joined.GetIfPresent(id)
	return last.recent()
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

// See is Read that also keeps the session in its index. A failure to join is made good when it is next seen.
func (s *Sessions) See(id string) *keys.Document {
	if !s.Indexed() {
		return s.Read(id)
	}
	last, _ := s.joined.GetIfPresent(id)
	record, listed := s.readListed(id, last)
	if record != nil && !record.IsObject() {
		return record
	}
	index := s.indexOf(record)
	s.pruneSoon(cmp.Or(index, last.index))
	if index == last.index && last.recent() && (listed || index == "") {
		return record
	}
	if index != "" {
		if err := s.add(id, index, record); err != nil {
			s.conn.Report.Quiet().Warn("cannot add a session to its index", zap.Error(err))
			return record
		}
	}
	s.joined.Set(id, joining{index, time.Now()})
	return record
}

// readListed asks in the same round trip whether the index still lists the
// session: it may have been deleted or evicted, and destroy_on would then miss it.
func (s *Sessions) readListed(id string, last joining) (record *keys.Document, listed bool) {
	if last.index == "" || !last.recent() {
		return s.Read(id), false
	}
	member := []redisconn.Shared{{Name: last.index + " lists " + id, Make: func(string) *redisconn.Call {
		return redisconn.Command("sismember", last.index, id)
	}}}
	record, err := s.read(id, member)
	if redisconn.Refused(err) { // perhaps only the index
		return s.Read(id), false
	}
	return record, err == nil && member[0].Call.Val() == int64(1)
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
	return s.conn.Run(redisconn.Script(joinScript, []string{index}, id, keep))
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
