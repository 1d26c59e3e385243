package events

import (
	"slices"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

// brittleSink panics at the message "bad", and reports all else that it is asked to do.
type brittleSink chan string

func (s brittleSink) Apply(messages []string) error {
	if slices.Contains(messages, "bad") {
		panic("a bad message")
	}
	s <- messages[0]
	return nil
}

func (s brittleSink) Widen() error {
	s <- "widened"
	return nil
}

func TestAChannelMakesUpForAPanicAndGoesOn(t *testing.T) {
	sink := make(brittleSink)
	c := &consumer{conn: &redisconn.Conn{Report: telemetry.New()}, sink: sink}
	messages := make(chan string, 1)
	defer close(messages)
	go func() {
		defer close(sink)
		c.applyAll(messages)
	}()
	for _, step := range []struct{ message, want string }{{"bad", "widened"}, {"good", "good"}} {
		messages <- step.message
		if got := <-sink; got != step.want {
			t.Fatalf("after %q the sink got %q, want %q", step.message, got, step.want)
		}
	}
}
