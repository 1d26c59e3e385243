package policy

import (
	"net/http"
	"testing"
	"time"
)

var arrival = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

// dated is a field that holds a moment relative to the arrival.
func dated(name string, offset time.Duration) string {
	return name + ": " + arrival.Add(offset).Format(http.TimeFormat)
}

func responseOf(status int, lines ...string) *Response {
	return &Response{Status: status, Header: headerOf(lines...), Received: arrival}
}

func TestWhatMayBeStored(t *testing.T) {
	const fresh = "Cache-Control: max-age=60"
	origin := Rules{}
	fixed := Rules{TTL: time.Minute}
	forced := Rules{TTL: time.Minute, AllowSetCookie: true, AllowPrivate: true, AllowNoStore: true}
	for _, c := range []struct {
		rule     string
		rules    Rules
		response *Response
		want     Reason
	}{
		{"RFC 9111 3: any status with explicit freshness", origin, responseOf(599, fresh), ""},
		{"RFC 9111 3.3: no partial content", origin, responseOf(206, fresh), ReasonStatus},
		{"RFC 9111 3: no 304", origin, responseOf(304, fresh), ReasonStatus},
		{"RFC 6585 4: no 429", origin, responseOf(429, fresh), ReasonStatus},
		{
			"RFC 9110 15.1: no heuristic for a 302",
			origin,
			responseOf(302, dated("Last-Modified", -time.Hour)),
			ReasonStatus,
		},
		{
			"RFC 9111 4.2.2: unless it is public",
			origin,
			responseOf(302, dated("Last-Modified", -time.Hour), "Cache-Control: public"),
			"",
		},
		{"RFC 9111 5.2.2.5: no-store", origin, responseOf(200, fresh, "Cache-Control: No-Store"), ReasonNoStore},
		{"RFC 9111 5.2.2.7: private", origin, responseOf(200, fresh, `Cache-Control: private="X-User"`), ReasonPrivate},
		{
			"RFC 9111 5.2.2.3: must-understand, known",
			origin,
			responseOf(200, fresh, "Cache-Control: no-store, must-understand"),
			"",
		},
		{
			"RFC 9111 5.2.2.3: must-understand, unknown",
			origin,
			responseOf(599, fresh, "Cache-Control: must-understand"),
			ReasonStatus,
		},
		{"RFC 9111 4.1: Vary star", origin, responseOf(200, fresh, "Vary: Accept, *"), ReasonVary},
		{
			"RFC 9111 4.1: Vary that is no list of names",
			origin,
			responseOf(200, fresh, "Vary: Accept Origin"),
			ReasonVary,
		},
		{
			"RFC 9111 4.1: Vary by what the proxy adds",
			origin,
			responseOf(200, fresh, "Vary: x-forwarded-for"),
			ReasonVary,
		},
		{
			"RFC 9213 2.2: the targeted field decides",
			origin,
			responseOf(200, fresh, "CDN-Cache-Control: private"),
			ReasonPrivate,
		},
		{"RFC 9213 2.1: a broken one is ignored", origin, responseOf(200, fresh, "CDN-Cache-Control: private, &&"), ""},
		{"a cookie", origin, responseOf(200, fresh, "Set-Cookie: a=1"), ReasonSetCookie},
		{"never of use", origin, responseOf(200), ReasonNoFreshness},
		{"of use to revalidate", origin, responseOf(200, `ETag: "1"`), ""},

		{"a TTL needs no header", fixed, responseOf(200, "Cache-Control: no-cache, max-age=0"), ""},
		{"a TTL takes few statuses", fixed, responseOf(404, fresh), ReasonStatus},
		{
			"a TTL heeds no-store",
			fixed,
			responseOf(200, "Cache-Control: no-store, must-understand", "CDN-Cache-Control: max-age=1"),
			ReasonNoStore,
		},
		{"force lifts the bans", forced, responseOf(200, "Cache-Control: no-store, private", "Set-Cookie: a=1"), ""},
		{"but not Vary star", forced, responseOf(200, "Vary: *"), ReasonVary},
		{
			"a status line replaces the default",
			Rules{Statuses: map[int]time.Duration{404: 0}},
			responseOf(200, fresh),
			ReasonStatus,
		},
		{"its ttl needs no header", Rules{Statuses: map[int]time.Duration{403: time.Second}}, responseOf(403), ""},
	} {
		if _, got := c.rules.Admit(c.response); got != c.want {
			t.Errorf("%s: got %q, want %q", c.rule, got, c.want)
		}
	}
}

func TestCredentialsNeedLeave(t *testing.T) { // RFC 9111 section 3.5
	for control, want := range map[string]Reason{
		"max-age=60, public":          "",
		"s-maxage=60":                 "",
		"max-age=60":                  ReasonCredentials,
		"max-age=60, must-revalidate": ReasonCredentials,
		"s-maxage=60, private":        ReasonCredentials,
	} {
		response := responseOf(200, "Cache-Control: "+control)
		response.Credentialed = true
		if _, got := (&Rules{AllowPrivate: true}).Admit(response); got != want {
			t.Errorf("%s: got %q, want %q", control, got, want)
		}
	}
}

func TestTermsFromTheOrigin(t *testing.T) {
	const m = time.Minute
	for _, c := range []struct {
		rule          string
		lines         []string
		lifetime, age time.Duration
	}{
		{"RFC 9111 4.2.1: s-maxage first", []string{"Cache-Control: max-age=1, s-maxage=60"}, m, 0},
		{"RFC 9111 4.2.1: then max-age", []string{"Cache-Control: max-age=60", dated("Expires", 5*m)}, m, 0},
		{"RFC 9111 4.2.1: then Expires less Date", []string{dated("Date", m), dated("Expires", 5*m)}, 4 * m, 0},
		{
			"RFC 9111 4.2.1: a bad max-age is stale",
			[]string{"Cache-Control: max-age=soon", dated("Expires", 5*m)},
			0,
			0,
		},
		{"RFC 9111 5.3: a bad Expires is past", []string{"Expires: 0", dated("Last-Modified", -100*m)}, 0, 0},
		{"RFC 9111 4.2.2: a tenth since the change", []string{dated("Last-Modified", -100*m)}, 10 * m, 0},
		{"RFC 9111 4.2.2: for a day at most", []string{dated("Last-Modified", -10000*time.Hour)}, 24 * time.Hour, 0},
		{"RFC 9111 5.2.2.4: no-cache", []string{"Cache-Control: max-age=60, no-cache"}, 0, 0},
		{"RFC 9111 4.2.3: Age", []string{"Age: 120, 1", dated("Date", -m)}, 0, 2 * m},
		{"RFC 9111 4.2.3: or an old Date", []string{"Age: 1", dated("Date", -m)}, 0, m},
		{"RFC 9111 5.1: a bad Age is ignored", []string{"Age: -5"}, 0, 0},
		{
			"RFC 9213 2.2: over Cache-Control",
			[]string{"CDN-Cache-Control: max-age=60", "Cache-Control: no-cache"},
			m,
			0,
		},
		{"RFC 9213 2.2: and over Expires", []string{"CDN-Cache-Control: public", dated("Expires", 5*m)}, 0, 0},
	} {
		terms, reason := new(Rules).Admit(responseOf(200, append(c.lines, `ETag: "1"`)...))
		if reason != "" || terms.Lifetime != c.lifetime || terms.InitialAge != c.age {
			t.Errorf("%s: got %+v %s, want lifetime %s and age %s", c.rule, terms, reason, c.lifetime, c.age)
		}
	}
}

func TestAgeIncludesTheDelay(t *testing.T) { // RFC 9111 section 4.2.3
	response := responseOf(200, "Cache-Control: max-age=60", "Age: 10")
	response.Delay = 2 * time.Second
	if terms, _ := new(Rules).Admit(response); terms.InitialAge != 12*time.Second {
		t.Errorf("got %s", terms.InitialAge)
	}
}

func TestRetention(t *testing.T) {
	const m = time.Minute
	for _, c := range []struct {
		name  string
		rules Rules
		terms Terms
		want  time.Duration
	}{
		{
			"the TTL and the longer stale window",
			Rules{TTL: m, StaleIfError: 5 * m, StaleWhileRevalidate: 2 * m},
			Terms{Lifetime: Unlimited},
			6 * m,
		},
		{"the longest TTL of the week", Rules{TTL: m, Schedule: noonPeak(t, 9*m)}, Terms{Lifetime: Unlimited}, 9 * m},
		{"less the age that it came with", Rules{}, Terms{Lifetime: 5 * m, InitialAge: m}, 4 * m},
		{"longer with a validator", Rules{}, Terms{InitialAge: m, Validator: true}, keptForRevalidation},
		{"never for ever", Rules{}, Terms{Lifetime: Unlimited, StaleIfError: Unlimited}, maxRetention},
	} {
		if got := c.rules.Retention(c.terms); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestAPrivateResponseNeedsAKnownUser(t *testing.T) {
	rules := Rules{TTL: time.Minute, AllowPrivate: true}
	for control, want := range map[string]Reason{"private": ReasonPrivate, "max-age=60": ""} {
		response := responseOf(200, "Cache-Control: "+control)
		response.Unidentified = true
		if _, got := rules.Admit(response); got != want {
			t.Errorf("%s: got %q, want %q", control, got, want)
		}
	}
}

func TestErrorsCountOnlyInAnAnswerToGraphQL(t *testing.T) {
	rules := Rules{TTL: time.Minute}
	response := responseOf(200)
	response.Body = []byte(`{"data":null,"errors":[{"message":"no"}]}`)
	if _, got := rules.Admit(response); got != "" {
		t.Errorf("an answer to another request: got %q", got)
	}
	response.GraphQL = true
	if _, got := rules.Admit(response); got != reasonGraphQLErrors {
		t.Errorf("an answer to GraphQL: got %q", got)
	}
}
