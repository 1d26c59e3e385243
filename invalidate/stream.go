package invalidate

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

//go:embed stream.lua
var streamSource string

var streamScript = redis.NewScript(streamSource)

// stream reads through a consumer group, and acknowledges after the purge.
type stream struct {
	*consumer
	started bool  // the group has been seen, so a new one means that the stream was replaced
	covered int64 // trimmed entries that a wide purge has just made up for
}

func (s *stream) group() string { return cmp.Or(s.conn.Prefix, "redis_cache") }

func (s *stream) step(ctx context.Context) error {
	start := "$" // the first group has no use for history
	if s.started {
		start = "0"
	}
	call := redisconn.Script(streamScript, []string{s.Name}, s.group(), batchSize, takeoverAfter.Milliseconds(), start, s.covered)
	if err := s.conn.Run(call); err != nil {
		return err
	}
	reply, _ := call.Slice()
	count, _ := reply[1].(int64)
	wasStarted := s.started
	s.started, s.covered = true, 0
	switch {
	case reply[0] == "new" && !wasStarted && count == 0:
		return nil
	case reply[0] == "new":
		return s.sink.Widen(s.String())
	case reply[0] == "gap":
		s.covered = count
		return s.widenForGap()
	case count > 0: // trimmed while a dead node held them
		if err := s.widenForGap(); err != nil {
			return err
		}
	}
	if entries, _ := reply[3].([]any); len(entries) > 0 {
		return s.handle(entries)
	}
	s.conn.Report.EventLag.WithLabelValues(s.String()).Set(0)
	last, _ := reply[2].(string)
	return s.block(ctx, func(ctx context.Context, client redis.UniversalClient) error {
		return client.XRead(ctx, &redis.XReadArgs{Streams: []string{s.Name, last}, Count: 1, Block: longestBlock}).Err()
	})
}

func (s *stream) widenForGap() error {
	s.conn.Report.Events.WithLabelValues(s.String(), "gap").Inc()
	s.conn.Report.Quiet().Warn("events were trimmed before they were read: purging each route that events purge", zap.Stringer("source", s.Source))
	return s.sink.Widen(s.String())
}

func (s *stream) handle(entries []any) error {
	var messages []string
	ack := []any{"xack", s.Name, s.group()}
	for _, each := range entries {
		entry, _ := each.([]any)
		fields, _ := entry[1].([]any)
		ack, messages = append(ack, entry[0]), append(messages, objectOf(fields))
	}
	oldest, _ := ack[3].(string)
	millis, _, _ := strings.Cut(oldest, "-")
	added, _ := strconv.ParseInt(millis, 10, 64)
	s.conn.Report.EventLag.WithLabelValues(s.String()).Set(max(time.Since(time.UnixMilli(added)).Seconds(), 0))
	if err := s.apply(messages); err != nil {
		return err
	}
	return s.conn.Run(redisconn.Command(ack...))
}

// objectOf spells an entry's fields as JSON. A field that holds a JSON object or array keeps its structure.
func objectOf(fields []any) string {
	var members []string
	for i := 0; i+1 < len(fields); i += 2 {
		name, _ := json.Marshal(fields[i])
		text, _ := fields[i+1].(string)
		value := []byte(text)
		if start := strings.TrimSpace(text); !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[") || !json.Valid(value) {
			value, _ = json.Marshal(text)
		}
		members = append(members, string(name)+":"+string(value))
	}
	return "{" + strings.Join(members, ",") + "}"
}
