package policy

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

// headerOf reads lines such as "Age: 1".
func headerOf(lines ...string) http.Header {
	header := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		header.Add(name, value)
	}
	return header
}

func TestCacheControlSyntax(t *testing.T) {
	for _, c := range []struct {
		rule, line string
		want       directives
	}{
		{"RFC 9111 5.2: names in any case", "Max-Age=1, PUBLIC", directives{"max-age": "1", "public": ""}},
		{"RFC 9111 5.2: a quoted argument", `max-age="1"`, directives{"max-age": "1"}},
		{"RFC 9111 4.2.1: the first counts", "max-age=1, max-age=2", directives{"max-age": "1"}},
		{
			"RFC 9110 5.6.4: a string hides its commas",
			`x="a, no-store, \", b", public`,
			directives{"x": `a, no-store, \", b`, "public": ""},
		},
		{"an open quote hides nothing", `x="a, no-store`, directives{"x": "a", "no-store": ""}},
		{"a missing comma still forbids", "private; max-age=1", directives{"private; max-age": "1", "private": ""}},
		{"a missing comma permits nothing", "max-age=1 public", directives{"max-age": "1 public"}},
	} {
		if got := parseDirectives([]string{c.line}); !maps.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.rule, got, c.want)
		}
	}
}

func TestDeltaSeconds(t *testing.T) { // RFC 9111 section 1.2.2
	for text, want := range map[string]time.Duration{
		"60":                      time.Minute,
		"0060":                    time.Minute,
		"99999999999999999999999": Unlimited,
		"":                        0,
		"-1":                      0,
		"+1":                      0,
		"1.5":                     0,
		"1a1":                     0,
	} {
		if got := deltaSeconds(text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestDateForms(t *testing.T) { // RFC 9110 section 5.6.7
	want := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)
	for text, valid := range map[string]bool{
		"Sat, 03 Feb 2001 04:05:06 GMT": true, "sat, 03 FEB 2001 04:05:06 gmt": true,
		"Saturday, 03-Feb-01 04:05:06 GMT": true, "Sat Feb  3 04:05:06 2001": true,
		"Sat, 03 Feb 2001 4:05:06 GMT": false, "Sat, 03 Feb 2001 04:05:06 UTC": false,
		"Sat, 31 Feb 2001 04:05:06 GMT": false, "2001-02-03T04:05:06Z": false, "0": false,
	} {
		if got, ok := parseDate([]string{text}); ok != valid || ok && !got.Equal(want) {
			t.Errorf("%q: got %s, %t", text, got, ok)
		}
	}
}

func TestVaryNames(t *testing.T) { // RFC 9111 section 4.1
	got := Vary(headerOf("Vary: origin, , accept-encoding", "Vary: Accept,ORIGIN"))
	if want := []string{"Accept", "Origin"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTransformable(t *testing.T) { // RFC 9111 section 5.2.2.6
	for line, want := range map[string]bool{
		"Cache-Control: max-age=1":    true,
		"Cache-Control: no-transform": false,
		"Content-Encoding: br":        false,
		"Repr-Digest: sha-256=::":     false,
	} {
		if got := Transformable(headerOf(line)); got != want {
			t.Errorf("%s: got %t", line, got)
		}
	}
}

// FuzzHeaders holds that no header makes the policy panic, leave its ranges or overlook a ban.
func FuzzHeaders(f *testing.F) {
	f.Add(`max-age=60, x="a,b"`, "max-age=5", "Sat, 03 Feb 2001 04:05:06 GMT", "7", "Accept, *")
	f.Add(`s-maxage=99999999999, stale-if-error=99999999999, "\`,
		"no-store=?0", "Mon Jan  1 00:00:00 0001", "99999999999", `W/"a", "`)
	f.Add("max-stale, min-fresh=1", "", "Fri, 31 Dec 9999 23:59:59 GMT", "1, 2", "")
	f.Fuzz(func(t *testing.T, control, targeted, date, age, list string) {
		header := http.Header{
			"Cache-Control": {control}, "Cdn-Cache-Control": {targeted}, "Expires": {date}, "Last-Modified": {date},
			"Age": {age}, "Vary": {list}, "Connection": {list}, "If-None-Match": {list}, "Etag": {age},
		}
		if len(age)%2 == 0 {
			header["Date"] = []string{date}
		}
		rules := Rules{
			StaleIfError: time.Hour,
		}
		response := &Response{
			Status:   http.StatusOK,
			Header:   header,
			Received: arrival,
		}
		terms, reason := rules.Admit(response)
		for _, d := range []time.Duration{
			terms.Lifetime,
			terms.InitialAge,
			terms.StaleIfError,
			terms.StaleWhileRevalidate,
		} {
			if d < 0 || d > Unlimited {
				t.Errorf("terms out of range: %+v", terms)
			}
		}
		if kept := rules.Retention(terms); reason == "" && (kept <= 0 || kept > maxRetention) {
			t.Errorf("kept for %s", kept)
		}
		demands := rules.Demands(header)
		rules.Use(terms, terms.InitialAge, arrival, &demands)
		NotModified(header, []string{date}, age)
		HopByHop("Age", header)

		delete(header, "Cdn-Cache-Control")
		header["Cache-Control"] = []string{control, "private"}
		if _, reason := rules.Admit(response); reason == "" {
			t.Error("a private response was admitted")
		}
	})
}
