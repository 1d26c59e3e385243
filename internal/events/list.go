package events

import (
	"context"
	_ "embed"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

//go:embed list.lua
var listSource string

var listScript = redis.NewScript(listSource)

// list moves events to a processing list that all nodes share, and removes them after the purge.
type list struct {
	*consumer
	lingering map[string]bool // what was in the processing list at the last look
	looked    time.Time
}

func (l *list) processing() string { return l.conn.Beside(l.Name, "processing") }

func (l *list) step(ctx context.Context) error {
	if err := l.takeOver(); err != nil {
		return err
	}
	call := redisconn.Script(listScript, []string{l.Name, l.processing()}, l.count)
	if err := l.conn.Send(redisconn.Control(call)); err != nil {
		return err
	}
	if messages, _ := call.StringSlice(); len(messages) > 0 {
		return l.handle(messages)
	}
	return l.block(ctx, func(ctx context.Context, client redis.UniversalClient) error {
		return client.BLMove(ctx, l.Name, l.Name, "RIGHT", "RIGHT", longestBlock).Err() // puts back what it takes
	})
}

// takeOver handles the events that have lain in the processing list since the last look.
func (l *list) takeOver() error {
	if time.Since(l.looked) < takeoverAfter {
		return nil
	}
	call := redisconn.Command("lrange", l.processing(), -4*l.count, -1)
	if err := l.conn.Send(redisconn.Control(call)); err != nil {
		return err
	}
	messages, _ := call.StringSlice()
	before := l.lingering
	l.lingering = map[string]bool{}
	l.looked = time.Now()
	for _, message := range messages {
		l.lingering[message] = true
	}
	slices.Reverse(messages)
	return l.handle(slices.DeleteFunc(messages, func(message string) bool { return !before[message] }))
}

func (l *list) handle(messages []string) error {
	if err := l.sink.Apply(messages); err != nil {
		return err
	}
	var removals []*redisconn.Call
	for _, message := range messages {
		removals = append(removals, redisconn.Command("lrem", l.processing(), -1, message))
	}
	return l.conn.Send(redisconn.Control(removals...))
}
