package fetch

import (
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const allowOrigin = "Access-Control-Allow-Origin"

// echo answers with a request header's value in a field, if the request has it.
func (s *site) echo(header, field string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if value := r.Header.Get(header); value != "" {
			w.Header().Set(field, value)
		}
		s.respond(http.StatusOK)(w, r)
	}
}

func pair(name, value string) []string {
	if value == "" {
		return nil
	}
	return []string{name, value}
}

func TestEachClientGetsItsOwnAnswerWithoutVary(t *testing.T) {
	for _, c := range []struct {
		header string
		field  string
		values []string
	}{
		{"Origin", allowOrigin, []string{"", "https://a.test", "https://b.test"}},
		{"Origin", allowOrigin, []string{"https://a.test", "", "null"}},
		{"Origin", "X-Seen", []string{"", "https://refused.test", "https://a.test"}},
		{"Accept", "Content-Type", []string{"text/html", "application/json", "application/json; v=2"}},
		{"Accept-Language", "Content-Language", []string{"de", "", "en"}},
		{"Prefer", "X-Seen", []string{"count=exact", "", "return=minimal"}},
		{"X-Forwarded-Prefix", "X-Seen", []string{"", "/a", "/b"}},
		{"X-Forwarded-Port", "X-Seen", []string{"443", "8443", ""}},
		{"Forwarded", "X-Seen", []string{"host=a.test", "", "host=b.test", "host=b.test;proto=https"}},
	} {
		t.Run(c.header, func(t *testing.T) {
			play(t, func(s *site) {
				s.backend = s.echo(c.header, c.field)
				readAll := func(status string) {
					for _, value := range c.values {
						s.get("/", pair(c.header, value)...).want(status).wantField(c.field, value)
					}
				}
				readAll(stored)
				readAll(hit)
				s.Store = remote{s.store}
				readAll(hit)
				s.purgeKey()
				readAll(stored)
			})
		})
	}
}

func TestClientsShareWhatSuitsThemAll(t *testing.T) {
	for _, c := range []struct {
		header   string
		first    string
		second   string
		response []string
	}{
		{"Origin", "https://a.test", "https://b.test", []string{allowOrigin, "*"}},
		{"Origin", "", "https://a.test", []string{allowOrigin, "https://a.test"}},
		{"Origin", "https://a.test", "", nil},
		{"Accept", "text/html", "text/html", []string{"Content-Type", "application/json"}},
		{"Accept", "text/html", "application/*", []string{"Content-Type", "application/json"}},
		{"Accept", "text/html", "image/png", nil},
		{"Accept-Language", "de", "en", nil},
		{"Accept-Language", "de, EN", "DE,en", []string{"Content-Language", "fr"}},
		{"Forwarded", "for=192.0.2.1", "", nil},
		{"Forwarded", "for=192.0.2.1;host=a.test", "For=192.0.2.2; Host=a.test", nil},
	} {
		t.Run(c.header, func(t *testing.T) {
			play(t, func(s *site) {
				s.backend = s.respond(http.StatusOK, c.response...)
				s.get("/", pair(c.header, c.first)...).want(stored)
				s.get("/", pair(c.header, c.second)...).want(hit)
			})
		})
	}
}

func TestOnlyTheHeaderThatDiffersNarrowsAVariant(t *testing.T) {
	play(t, func(s *site) {
		s.backend = s.echo("Origin", allowOrigin)
		s.get("/")
		s.get("/", "Origin", "https://a.test", "Accept-Language", "de").want(stored)
		s.get("/", "Origin", "https://a.test", "Accept-Language", "en").want(hit)
		s.get("/", "Origin", "https://a.test", "Prefer", "x").want(stored)
		s.get("/", "Origin", "https://b.test", "Prefer", "x").want(stored)
		s.get("/", "Origin", "https://a.test", "Prefer", "x").want(hit).wantBody("3")
	})
}

func TestAVaryThatComesOnlyWithAnOrigin(t *testing.T) {
	play(t, func(s *site) {
		s.backend = func(w http.ResponseWriter, r *http.Request) {
			if r.Header["Origin"] != nil {
				w.Header().Set("Vary", "Origin")
			}
			s.echo("Origin", allowOrigin)(w, r)
		}
		for range 5 {
			s.get("/", "Origin", "https://a.test").wantField(allowOrigin, "https://a.test")
			s.get("/").wantField(allowOrigin, "")
		}
		s.wantCalls(3)
	})
}

func TestAPrefetchedEntryServesAll(t *testing.T) {
	play(t, func(s *site) {
		s.backend = s.respond(http.StatusOK, "Content-Type", "text/html", "Content-Language", "de")
		s.get("/", "Prefer", "x")
		s.prepare = func(read *Read) { read.Prefetch = true }
		s.get("/").want(stored)
		s.prepare = nil
		s.get("/", "Origin", "https://a.test", "Accept", "image/png", "Accept-Language", "en", "Prefer", "y").want(hit)
	})
}

func TestAnEntryOfTheFirstReleaseServesThoseWhomItShowsToSuit(t *testing.T) {
	for _, c := range []struct {
		entry   []string
		request []string
		want    string
	}{
		{nil, nil, hit},
		{[]string{"Content-Type", "application/json"}, []string{"Accept", "*/*", "Accept-Language", "de"}, hit},
		{[]string{allowOrigin, "https://a.test"}, []string{"Origin", "https://a.test"}, hit},
		{nil, []string{"X-Forwarded-Port", "443"}, hit}, // the route covers it
		{[]string{allowOrigin, "https://a.test"}, []string{"Origin", "https://b.test"}, stored},
		{[]string{allowOrigin, "https://a.test"}, nil, stored},
		{[]string{allowOrigin, "*", "Access-Control-Allow-Credentials", "true"}, []string{"Origin", "null"}, stored},
		{nil, []string{"Origin", "https://a.test"}, stored},
		{[]string{"Content-Type", "text/html"}, []string{"Accept", "application/json"}, stored},
		{[]string{"Content-Language", "de"}, nil, stored},
		{[]string{"Preference-Applied", "x"}, nil, stored},
		{nil, []string{"X-Forwarded-Prefix", "/a"}, stored},
	} {
		play(t, func(s *site) {
			s.prepare = func(read *Read) { read.Coverage = coverage{} }
			s.plant("/", http.StatusOK, c.entry...)
			s.get("/", c.request...).want(c.want)
			s.get("/", c.request...).want(hit)
		})
	}
}

func TestAdmits(t *testing.T) { // RFC 9110 section 12.5.1
	const contentType = "text/html; charset=UTF-8; level=1"
	for accept, want := range map[string]bool{
		"*/*":                              true,
		"TEXT/Html":                        true,
		"image/png , text/* ;q=0.1":        true,
		`text/html;charset="utf-8"`:        true,
		"text/html;q=0, text/html;level=1": true,
		"*/*;q=0, text/*":                  true,
		"text/plain":                       false,
		"text/html;q=0, */*":               false,
		"*/*, text/*; Q=0.0":               false,
		"text/html;level=2":                false,
		"text/html;version=1":              false,
		"text/html;charset=latin1":         false,
		"text/html;q=much":                 false,
		"html,;/=":                         false,
	} {
		if got := admits(accept, contentType); got != want {
			t.Errorf("Accept: %s admits it: %t, want %t", accept, got, want)
		}
	}
	if !admits("application/json; charset=utf-8", "application/json") {
		t.Error("a charset excludes a type that has none")
	}
}

func FuzzAdmits(f *testing.F) {
	f.Add("text/*;q=0.5, a/b;v=\"1\"", "a/b; v=1")
	f.Fuzz(func(t *testing.T, accept, contentType string) {
		if admits(accept, contentType) && !admits(accept+",*/*", contentType) {
			t.Errorf("*/* after %q excludes %q", accept, contentType)
		}
	})
}

func TestNoAspectCountsAsAnUnknownHeaderToo(t *testing.T) {
	counting := keys.Coverage{UnknownHeaders: true}
	for _, a := range aspects {
		if a.name != narrowing && counting.CountsUnknown(a.name) {
			t.Errorf("%s is missing from the table of headers in package keys", a.name)
		}
	}
}
