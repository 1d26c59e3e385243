package invalidate

import (
	"context"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

// Sink acts on events. An error means that they must be delivered again.
type Sink interface {
	Apply(source string, events []Event) error
	// Widen purges all that events which were lost might have.
	Widen(source string) error
}

// Consume reads a source until the context ends.
func (s Source) Consume(ctx context.Context, conn *redisconn.Conn, sink Sink) {
	events.Consume(ctx, events.Source{Kind: s.Kind, Name: s.Name}, conn, parser{s, sink, conn.Report})
}

// parser turns a source's messages into events for a Sink.
type parser struct {
	source Source
	sink   Sink
	report *telemetry.Telemetry
}

// Apply skips what is malformed. Its text stays out of the log, since it may hold anything.
func (p parser) Apply(messages []string) error {
	var parsed []Event
	for _, message := range messages {
		event, err := p.source.Parse([]byte(message))
		if err != nil {
			p.report.Events.WithLabelValues(p.source.String(), "malformed").Inc()
			p.report.Quiet().Warn("skipped a malformed event",
				zap.Stringer("source", p.source), zap.Int("bytes", len(message)), zap.Error(err))
			continue
		}
		parsed = append(parsed, event)
	}
	return p.sink.Apply(p.source.String(), parsed)
}

func (p parser) Widen() error { return p.sink.Widen(p.source.String()) }
