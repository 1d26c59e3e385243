package policy

import (
	"reflect"
	"testing"
	"time"
)

func TestNotModified(t *testing.T) {
	modified := headerOf(dated("Last-Modified", 0))["Last-Modified"]
	for _, c := range []struct {
		rule  string
		lines []string
		want  bool
	}{
		{"RFC 9110 13.1.2: one of a list", []string{`If-None-Match: "x"`, `If-None-Match: "y", "a,b"`}, true},
		{"RFC 9110 13.1.2: compared weakly", []string{`If-None-Match: W/"a,b"`}, true},
		{"RFC 9110 13.1.2: star", []string{"If-None-Match: *"}, true},
		{"RFC 9110 13.1.2: empty", []string{"If-None-Match: "}, false},
		{
			"RFC 9110 13.2.2: the tag outranks the date",
			[]string{`If-None-Match: "x"`, dated("If-Modified-Since", 0)},
			false,
		},
		{"RFC 9110 13.1.3: the same date", []string{dated("If-Modified-Since", 0)}, true},
		{"RFC 9110 13.1.3: an earlier one", []string{dated("If-Modified-Since", -time.Second)}, false},
		{"RFC 9110 13.1.3: a bad one", []string{"If-Modified-Since: tomorrow"}, false},
		{"RFC 9110 13.1.3: two", []string{dated("If-Modified-Since", 0), dated("If-Modified-Since", 0)}, false},
	} {
		if got := NotModified(headerOf(c.lines...), modified, "", `"a,b"`); got != c.want {
			t.Errorf("%s: got %t", c.rule, got)
		}
	}
}

func TestA304ConfirmsItsOwnTag(t *testing.T) { // RFC 9111 section 4.3.4
	for line, want := range map[string]bool{
		`ETag: "1"`:   true,
		`ETag: W/"1"`: true,
		"Age: 0":      true,
		`ETag: "2"`:   false,
	} {
		if got := Confirms(headerOf(line), `"1"`); got != want {
			t.Errorf("%s: got %t", line, got)
		}
	}
}

func TestWhatSupersedes(t *testing.T) { // RFC 9111 section 4.3.3
	for status, want := range map[int]bool{
		200: true,
		302: true,
		403: true,
		404: true,
		101: false,
		304: false,
		400: false,
		429: false,
		503: false,
	} {
		if got := Supersedes(status); got != want {
			t.Errorf("%d: got %t", status, got)
		}
	}
}

func TestFreshened(t *testing.T) { // RFC 9111 section 3.2
	stored := headerOf("A: old", "A: older", "B: kept", "Content-Encoding: br", dated("Date", 0))
	got := Freshened(stored, headerOf("A: new", "C: added", "Content-Encoding: gzip", "Content-Length: 0"))
	if want := headerOf("A: new", "B: kept", "C: added", "Content-Encoding: br"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if stored.Get("A") != "old" {
		t.Error("the stored header was changed")
	}
}

func TestHopByHop(t *testing.T) { // RFC 9111 section 3.1
	for name, want := range map[string]bool{"Connection": true, "Keep-Alive": true, "X-Named": true, "X-Other": false} {
		if got := HopByHop(name, headerOf("Connection: close, x-named")); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
