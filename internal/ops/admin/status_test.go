package admin

import (
	"testing"
	"time"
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
