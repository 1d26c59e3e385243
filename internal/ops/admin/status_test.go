package admin

import (
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice/suggest"
)

func TestAdvice(t *testing.T) {
	for _, c := range []struct {
		ttl, between time.Duration
		hasRules     bool
		want         string
	}{
		{time.Minute, 2 * time.Hour, false, "most refetches bring nothing new: try ttl 30m"},
		{time.Minute, 61 * time.Second, false,
			"it has changed by nearly each expiry: add a purge_on, or shorten the ttl"},
		{time.Minute, 61 * time.Second, true, ""},
		{time.Minute, time.Second, false, ""}, // only a purge shows a change within the TTL
		{time.Minute, 5 * time.Minute, false, ""},
		{0, time.Hour, false, ""},
	} {
		if got := advise(c.ttl, c.between, c.hasRules); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestTwoSitesCatchAllsEachShowTheirVolatileShapes(t *testing.T) {
	var s Status
	for _, path := range []string{"/captcha", "/clock"} {
		s.addRoute(&RouteStatus{
			Code:        "all",
			Volatile:    []advice.Volatile{{Path: path}},
			Suggestions: []suggest.Suggestion{{Text: "for both"}, {Text: path}},
		})
	}
	if len(s.Routes) != 1 || len(s.Routes[0].Volatile) != 2 || len(s.Routes[0].Suggestions) != 3 {
		t.Errorf("got %+v", s.Routes)
	}
}
