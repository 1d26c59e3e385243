package events

import (
	"cmp"
	"context"
	"crypto/rand"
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
	started bool // the group has been seen, so a new one means that the stream was replaced
}

func (s *stream) group() string { return cmp.Or(s.conn.Prefix, "redis_cache") }

func (s *stream) step(ctx context.Context) error {
	start := "$" // the first group has no use for history
	if s.started {
		start = "0"
	}
	call := redisconn.Script(streamScript, []string{s.Name},
		s.group(), s.count, takeoverAfter.Milliseconds(), start, rand.Text())
	if err := s.conn.Send(redisconn.Control(call)); err != nil {
		return err
	}
	reply, _ := call.Slice()
	s.started = true
	if notes, _ := reply[0].([]any); len(notes) > 0 {
		if err := s.makeUpFor(notes); err != nil {
			return err
		}
	}
	if entries, _ := reply[2].([]any); len(entries) > 0 {
		return s.handle(entries)
	}
	s.conn.Report.EventLag.WithLabelValues(s.String()).Set(0)
	last, _ := reply[1].(string)
	return s.block(ctx, func(ctx context.Context, client redis.UniversalClient) error {
		next := &redis.XReadArgs{Streams: []string{s.Name, last}, Count: 1, Block: longestBlock}
		return client.XRead(ctx, next).Err()
	})
}

// makeUpFor purges widely, and only then removes the notes of lost events.
func (s *stream) makeUpFor(notes []any) error {
	s.conn.Report.Events.WithLabelValues(s.String(), "gap").Inc()
	s.conn.Report.Quiet().Warn("events may have been missed, since the stream was trimmed or its group is new: "+
		"purging each route that events purge", zap.Stringer("source", s.Source))
	if err := s.sink.Widen(); err != nil {
		return err
	}
	var removals []*redisconn.Call
	for _, note := range notes {
		removals = append(removals, redisconn.Command("xgroup", "delconsumer", s.Name, s.group(), note))
	}
	return s.conn.Send(redisconn.Control(removals...))
}

func (s *stream) handle(entries []any) error {
	var messages []string
	ack := []any{"xack", s.Name, s.group()}
	for _, each := range entries {
		entry, _ := each.([]any)
		fields, _ := entry[1].([]any)
		ack = append(ack, entry[0])
		messages = append(messages, objectOf(fields))
	}
	oldest, _ := ack[3].(string)
	millis, _, _ := strings.Cut(oldest, "-")
	added, _ := strconv.ParseInt(millis, 10, 64)
	s.conn.Report.EventLag.WithLabelValues(s.String()).Set(max(time.Since(time.UnixMilli(added)).Seconds(), 0))
	if err := s.sink.Apply(messages); err != nil {
		return err
	}
	return s.conn.Send(redisconn.Control(redisconn.Command(ack...)))
}

// objectOf spells an entry's fields as JSON. A field that holds a JSON object or array keeps its structure.
func objectOf(fields []any) string {
	var members []string
	for i := 0; i+1 < len(fields); i += 2 {
		name, _ := json.Marshal(fields[i])
		text, _ := fields[i+1].(string)
		value := []byte(text)
		if !isStructured(text) {
			value, _ = json.Marshal(text)
		}
		members = append(members, string(name)+":"+string(value))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func isStructured(text string) bool {
	start := strings.TrimSpace(text)
	return (strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[")) && json.Valid([]byte(text))
}
