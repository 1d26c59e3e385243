package verify

import (
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice/suggest"
)

// report records and logs the verdict on a suspect.
func (s *suspect) report(verdict advice.Verdict) {
	telemetry := s.read.Telemetry
	s.difference.Verdict = verdict
	telemetry.Advice.Differed(s.read.Code, s.difference)
	fields := s.logFields()
	switch verdict {
	case advice.Undecided:
		telemetry.Quiet().Warn("the backend's answer has changed, and a write that may explain it "+
			"is still open after a minute: purging without a verdict", fields...)
		return
	case advice.DuringWrite:
		telemetry.Quiet().Warn("a hit differed from the backend's answer only because a write was open", fields...)
		return
	case advice.Refused:
		telemetry.Log().Warn("the backend refuses a client whom the cache answers", fields...)
	default:
		telemetry.Log().Warn("the backend's answer has changed and no purge explains it: is a purge_on missing?",
			fields...)
	}
	telemetry.Verified.WithLabelValues(s.read.Code, "different").Inc()
}

// reportVolatile logs that the suspect's shape will bypass. Status finds that among the shapes.
func (s *suspect) reportVolatile() {
	telemetry := s.read.Telemetry
	telemetry.Verified.WithLabelValues(s.read.Code, "different").Inc()
	telemetry.Quiet().Warn("the backend's answers change by themselves, so their path bypasses the cache: see status",
		zap.String("route", s.read.Code), s.nameField(), s.whereField())
}

// nameField names a spot check by its shape. The key of a catch-all holds any path, such as one with a secret in it.
func (s *suspect) nameField() zap.Field {
	if s.shape != nil {
		return zap.String("path", s.shape.path)
	}
	return zap.String("key", s.read.Slots[0].Key)
}

func (s *suspect) whereField() zap.Field {
	if s.difference.Status != "" {
		return zap.String("status", s.difference.Status)
	}
	return zap.Strings("paths", s.difference.Paths)
}

// logFields describe this difference, and advise from all those of the route.
func (s *suspect) logFields() []zap.Field {
	fields := []zap.Field{zap.String("route", s.read.Code), s.nameField(), s.whereField()}
	all := s.read.Telemetry.Advice.Differences(s.read.Code)
	var texts []string
	for _, suggestion := range suggest.ForDifferences(s.terms.Route, all) {
		texts = append(texts, suggestion.Text)
	}
	return append(fields,
		zap.Strings("writes", advice.Head(s.difference.Writes)),
		zap.Uint64("differences", all.Count),
		zap.Strings("advice", texts))
}
