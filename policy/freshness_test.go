package policy

import (
	"testing"
	"time"
)

// noonPeak is a peak that begins at the arrival.
func noonPeak(t *testing.T, ttl time.Duration) Schedule {
	t.Helper()
	peak, err := ParsePeak("daily", "12:00-13:00", ttl)
	if err != nil {
		t.Fatal(err)
	}
	return Schedule{Peaks: []Peak{peak}, Zone: time.UTC}
}

func TestUseOfAnEntry(t *testing.T) {
	origin := Rules{}
	lenient := Rules{
		StaleIfError:         time.Hour,
		StaleWhileRevalidate: time.Minute,
	}
	fixed := Rules{
		TTL: time.Minute,
	}
	for _, c := range []struct {
		rule              string
		rules             Rules
		response, request string // directives, beside the response's max-age=60
		age               time.Duration
		want              Use
	}{
		{"RFC 9111 4.2: fresh", origin, "", "", 59, UseAsIs},
		{"RFC 9111 4.2: stale at its lifetime", origin, "", "", 60, UseToRevalidate},
		{"RFC 9111 5.2.1.4: no-cache", origin, "", "no-cache", 0, UseToRevalidate},
		{"RFC 9111 5.2.1.1: max-age met", origin, "", "max-age=10", 10, UseAsIs},
		{"RFC 9111 5.2.1.1: max-age missed", origin, "", "max-age=10", 11, UseToRevalidate},
		{
			"RFC 9111 5.2.1.1: max-age wants nothing stale",
			origin,
			"stale-while-revalidate=30",
			"max-age=100",
			70,
			UseToRevalidate,
		},
		{"RFC 9111 5.2.1.3: min-fresh", origin, "", "min-fresh=20", 50, UseToRevalidate},
		{"RFC 9111 5.2.1.2: max-stale met", origin, "", "max-stale=20", 70, UseAsIs},
		{"RFC 9111 5.2.1.2: max-stale missed", origin, "", "max-stale=20", 90, UseToRevalidate},
		{"RFC 9111 5.2.1.2: max-stale without a limit", origin, "", "max-stale", 9000, UseAsIs},
		{
			"RFC 9111 5.2.2.2: must-revalidate beats the client",
			origin,
			"must-revalidate",
			"max-stale, stale-if-error=99",
			70,
			UseToRevalidate,
		},
		{"RFC 9111 5.2.2.8: proxy-revalidate beats the route", lenient, "proxy-revalidate", "", 70, UseToRevalidate},
		{"RFC 9111 5.2.2.10: so does s-maxage", lenient, "s-maxage=60", "", 70, UseToRevalidate},
		{
			"RFC 9111 4.2.4: but not an explicit leave",
			origin,
			"s-maxage=60, stale-while-revalidate=30",
			"",
			70,
			UseWhileRevalidating,
		},
		{"RFC 5861 3: within the window", origin, "stale-while-revalidate=30", "", 89, UseWhileRevalidating},
		{"RFC 5861 3: past it", origin, "stale-while-revalidate=30", "", 90, UseToRevalidate},
		{"RFC 5861 4: in the response", origin, "stale-if-error=30", "", 89, UseIfError},
		{"RFC 5861 4: in the request", origin, "", "stale-if-error=30", 89, UseIfError},
		{"the route's first window", lenient, "", "", 119, UseWhileRevalidating},
		{"the route's second window", lenient, "", "", 120, UseIfError},
		{"a TTL ignores both sides", fixed, "no-cache", "no-cache", 59, UseAsIs},
		{"also when they are lenient", fixed, "stale-while-revalidate=99", "max-stale", 60, UseToRevalidate},
	} {
		terms, reason := c.rules.Admit(responseOf(200, "Cache-Control: max-age=60, "+c.response))
		demands := c.rules.Demands(headerOf("Cache-Control: " + c.request))
		if got, _ := c.rules.Use(terms, c.age*time.Second, arrival, &demands); got != c.want || reason != "" {
			t.Errorf("%s: got use %d %s, want %d", c.rule, got, reason, c.want)
		}
	}
}

func TestTheTTLInForceNowDecides(t *testing.T) {
	rules := Rules{TTL: 10 * time.Minute, Schedule: noonPeak(t, time.Minute)}
	terms := Terms{Lifetime: Unlimited}
	for now, want := range map[time.Time]Use{
		arrival.Add(-time.Second): UseAsIs,
		arrival:                   UseToRevalidate,
		arrival.Add(time.Hour):    UseAsIs,
	} {
		if got, _ := rules.Use(terms, 5*time.Minute, now, &Demands{}); got != want {
			t.Errorf("at %s: got use %d, want %d", now, got, want)
		}
	}
	if got := rules.Lifetime(Terms{Lifetime: time.Second}, arrival); got != time.Second {
		t.Errorf("a peak lengthened an entry's own lifetime to %s", got)
	}
}

func TestRequestsThatOnlyTheBackendCanAnswer(t *testing.T) {
	for _, c := range []struct {
		line          string
		origin, fixed Reason
	}{
		{"Cache-Control: no-store", ReasonNoStore, ""},            // RFC 9111 section 5.2.1.5
		{`If-Match: "1"`, ReasonPrecondition, ReasonPrecondition}, // RFC 9111 section 4.3.2
		{dated("If-Unmodified-Since", 0), ReasonPrecondition, ReasonPrecondition},
		{"Range: 0-9", ReasonRangeUnit, ReasonRangeUnit}, // RFC 9110 section 14.2
		{"Range: bytes=0-9", "", ""},
	} {
		origin := new(Rules).Demands(headerOf(c.line)).Bypass
		fixed := (&Rules{TTL: 1}).Demands(headerOf(c.line)).Bypass
		if origin != c.origin || fixed != c.fixed {
			t.Errorf("%s: got %q and %q, want %q and %q", c.line, origin, fixed, c.origin, c.fixed)
		}
	}
}
