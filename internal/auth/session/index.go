package session

import (
	"cmp"
	_ "embed"
	"strconv"
	"strings"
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
	// indexMargin is how long an index outlives its last member.
	indexMargin = time.Minute
)

// What PTTL answers in place of a time.
const (
	noExpiry = -1
	noKey    = -2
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
	s.pruner.soon(cmp.Or(index, last.index))
	if index == last.index && last.recent() && (listed || index == "") {
		return record
	}
	if index != "" {
		if err := s.add(id, index, record); err != nil {
			s.conn.Report.Quiet().Warn("cannot add a session to its index", zap.Error(err))
			return record
		}
	}
	s.joined.Set(id, joining{index: index, at: time.Now()})
	return record
}

// readListed asks in the same round trip whether the index still lists the
// session: it may have been deleted or evicted, and destroy_on would then miss it.
func (s *Sessions) readListed(id string, last joining) (record *keys.Document, listed bool) {
	if last.index == "" || !last.recent() {
		return s.Read(id), false
	}
	member := s.memberOf(id)
	listing := []redisconn.Shared{{
		Name: last.index + " lists " + member,
		Make: func(string) *redisconn.Call { return redisconn.Command("sismember", last.index, member) },
	}}
	record, err := s.read(id, listing)
	if redisconn.Refused(err) { // perhaps only the index
		return s.Read(id), false
	}
	return record, err == nil && listing[0].Call.Val() == int64(1)
}

func (s *Sessions) add(id, index string, record *keys.Document) error {
	life := redisconn.Command("pttl", s.Prefix+id)
	if err := s.conn.Send(redisconn.Control(life)); err != nil {
		return err
	}
	keep, _ := life.Int64()
	if keep != noExpiry {
		// Each request may give the session its full life again before it next joins.
		full, err := strconv.ParseInt(record.Member("cookie", "originalMaxAge").Text, 10, 64)
		if err != nil {
			full = defaultLife.Milliseconds()
		}
		keep = max(keep, full) + indexMargin.Milliseconds()
	}
	return s.conn.Send(redisconn.Control(redisconn.Script(joinScript, []string{index}, s.memberOf(id), keep)))
}

// memberOf is how this directive writes a session into an index.
func (s *Sessions) memberOf(id string) string {
	if s.listsKeys {
		return s.Prefix + id
	}
	return id
}

// keysOf lists the keys that a member of an index may stand for: backends write a session's id, or its key.
func (s *Sessions) keysOf(member string) []string {
	if s.Prefix != "" && strings.HasPrefix(member, s.Prefix) {
		return []string{member, s.Prefix + member} // an id may itself begin like the prefix
	}
	return []string{s.Prefix + member}
}

// sample picks up to count members of an index at random.
func (s *Sessions) sample(index string, count int) ([]string, error) {
	call := redisconn.Command("srandmember", index, count)
	if err := s.conn.Send(redisconn.Control(call)); err != nil {
		return nil, err
	}
	return call.StringSlice()
}

func (s *Sessions) remove(index string, members []string) error {
	if len(members) == 0 {
		return nil
	}
	args := []any{"srem", index}
	for _, member := range members {
		args = append(args, member)
	}
	return s.conn.Send(redisconn.Control(redisconn.Command(args...)))
}

// each makes one call for each key, since in a Cluster they lie in different slots.
func each(command string, names []string) (calls []*redisconn.Call) {
	for _, name := range names {
		calls = append(calls, redisconn.Command(command, name))
	}
	return calls
}
