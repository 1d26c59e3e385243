package keys

import (
	"fmt"
	"net/http"
	"testing"
)

var counting = Coverage{
	UnknownHeaders: true,
	IgnoreHeaders:  Globs{"x-shop-*", "*-stamp", "x-api-key"},
	Credentials:    Credentials{Headers: Globs{"x-badge"}, Covered: []string{"X-Version", "X-Tenant"}},
}

func get(header ...string) *Request { return request(append([]string{"GET /"}, header...)...) }

func TestWhichHeadersAreUnknown(t *testing.T) {
	for want, names := range map[bool][]string{
		true: {
			"HX-Request", "X-Organization-Id", "Accept-Profile", "Accept-Version", "X-Requested-With", "Content-Type",
			"CF-IPCountry", "CloudFront-Is-Mobile-Viewer", "X-User-Language", "Secure", "X-Shop", "Last-Event-ID",
		},
		false: {
			"Accept", "If-None-Match", "Range", "Origin", "User-Agent", "Sec-CH-UA-Arch", "X-B3-TraceId", "X-Real-IP",
			"Authorization", "X-User-Id", "X-Badge", "X-Version", "X-Tenant", "X-Shop-Build", "X-Time-Stamp",
		},
	} {
		for _, name := range names {
			if _, got := counting.UnknownDigest(get(name + ": 1")); got != want {
				t.Errorf("%s: got %t", name, got)
			}
		}
	}
	if _, counts := new(Coverage).UnknownDigest(get("HX-Request: true")); counts {
		t.Error("a header counts on a route that trusts Vary")
	}
	if !counting.Credentials.In(get("X-Api-Key: 1")) {
		t.Error("ignore header took a header out of the credentials")
	}
	posted := get("Content-Type: text/plain")
	posted.SetBody([]byte("text"))
	if _, counts := counting.UnknownDigest(posted); counts {
		t.Error("the type of a body counts twice, so entries of earlier releases would miss")
	}
}

func TestUnknownHeadersCountByNameAndValue(t *testing.T) {
	digest := func(r *Request) string { return fmt.Sprint(counting.UnknownDigest(r)) }
	wantClasses(t, digest, [][]*Request{
		{get(), get("Traceparent: 1"), get("X-Shop-Stamp: 2")},
		{get("A: ")},
		{get("A: 1"), get("A: 1", "Referer: /")},
		{get("B: 1")},
		{get("A: 1", "B: 2"), get("B: 2", "A: 1")},
		{get("A: 2", "B: 1")},
		{get("A: 1", "A: 2")},
		{get("A: 2", "A: 1")},
	})
}

func TestKnownHeadersAreInCanonicalCase(t *testing.T) {
	for name := range knownHeaders {
		if name != http.CanonicalHeaderKey(name) {
			t.Errorf("%s would never match", name)
		}
	}
}

func TestVaryCookieLeavesOutIgnoredCookies(t *testing.T) {
	c := Credentials{IgnoredCookies: Globs{"_ga*", "jwt"}, TokenCookie: "jwt"}
	names := []string{"Cookie"}
	varying := func(r *Request) string { return fmt.Sprint(c.Varying(Variant{}, names, r.HTTP.Header)) }
	wantClasses(t, varying, [][]*Request{
		{get(), get("Cookie: _ga=1"), get("Cookie: _ga=2; _gat=3;")},
		{get("Cookie: a=1; b=2"), get("Cookie: a=1; _ga=1; b=2"), get("Cookie: _ga=2;a=1", "Cookie: b=2")},
		{get("Cookie: a=2; b=2; _ga=1")},
		{get("Cookie: jwt=1")},
	})
	plain := get("Cookie: a=1;b=2").HTTP.Header
	if c.Varying(Variant{}, names, plain) != (Variant{}).Varying(names, plain) {
		t.Error("a request with no ignored cookie has lost its stored entries")
	}
}
