package policy

import (
	"testing"
	"time"
)

func TestTheBackendShortensTheTTLOfACatchAll(t *testing.T) {
	catchAll := Rules{TTL: time.Hour, HeedsMaxAge: true}
	withStatus := catchAll
	withStatus.Statuses = map[int]time.Duration{200: 0, 404: 5 * time.Hour}
	for _, c := range []struct {
		name     string
		rules    Rules
		response *Response
		want     time.Duration
	}{
		{"max-age", catchAll, responseOf(200, "Cache-Control: max-age=60"), time.Minute},
		{"s-maxage comes first", catchAll, responseOf(200, "Cache-Control: max-age=1, s-maxage=60"), time.Minute},
		{"less its age", catchAll, responseOf(200, "Cache-Control: max-age=90", "Age: 30"), time.Minute},
		{"a fraction", catchAll, responseOf(200, "Cache-Control: max-age=0.5"), time.Second / 2},
		{"after a semicolon", catchAll, responseOf(200, "Cache-Control: public; Max-Age = 60"), time.Minute},
		{"before a semicolon", catchAll, responseOf(200, "Cache-Control: max-age=60; public"), time.Minute},
		{"one for CDNs", catchAll, responseOf(200, "CDN-Cache-Control: max-age=60"), time.Minute},
		{"a vast one", catchAll, responseOf(200, "Cache-Control: max-age=99999999999999999999"), time.Hour},
		{"zero is a framework's default", catchAll, responseOf(200, "Cache-Control: max-age=0"), time.Hour},
		{"a longer one", catchAll, responseOf(200, "Cache-Control: max-age=7200"), time.Hour},
		{"a longer one beside a status line", withStatus, responseOf(200, "Cache-Control: max-age=7200"), time.Hour},
		{"a status line's ttl", withStatus, responseOf(404, "Cache-Control: max-age=7200"), 2 * time.Hour},
		{"any other route", Rules{TTL: time.Hour}, responseOf(200, "Cache-Control: max-age=60"), time.Hour},
	} {
		terms, reason := c.rules.Admit(c.response)
		if got := c.rules.Lifetime(terms, arrival); got != c.want || reason != "" {
			t.Errorf("%s: got %v and reason %q, want %v", c.name, got, reason, c.want)
		}
	}
}

func TestAShorterTTLAfterAReloadHoldsForAnEntryWithAMaxAge(t *testing.T) {
	before := Rules{TTL: time.Hour, HeedsMaxAge: true}
	after := Rules{TTL: time.Minute, HeedsMaxAge: true}
	terms, _ := before.Admit(responseOf(200, "Cache-Control: max-age=600"))
	if got := after.Lifetime(terms, arrival); got != time.Minute {
		t.Errorf("got %v, want a minute", got)
	}
}

func TestAJobInProgressIsNotStoredUnderATTL(t *testing.T) {
	listed := Rules{TTL: time.Hour, Statuses: map[int]time.Duration{202: 0, 503: time.Second}}
	for _, c := range []struct {
		rules  Rules
		status int
		want   Reason
	}{
		{Rules{TTL: time.Hour}, 200, reasonRetryAfter},
		{listed, 202, reasonRetryAfter},
		{listed, 503, ""},
		{Rules{}, 200, ""},
	} {
		_, got := c.rules.Admit(responseOf(c.status, "Retry-After: 1", "Cache-Control: max-age=60"))
		if got != c.want {
			t.Errorf("status %d under ttl %v: got %q, want %q", c.status, c.rules.TTL, got, c.want)
		}
	}
}
