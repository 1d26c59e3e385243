package bearer

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

var now = time.Unix(1000, 0)

func token(claims string) string {
	return "eyJhbGciOiJIUzI1NiJ9." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
}

func clock() time.Time { return now }

var credentials = &keys.Credentials{IgnoredCookies: keys.Globs{"_ga*"}}

// request takes a header as name, value, name, value.
func request(query string, header ...string) *http.Request {
	r := &http.Request{URL: &url.URL{RawQuery: query}, Header: http.Header{}}
	for pair := range slices.Chunk(header, 2) {
		r.Header.Add(pair[0], pair[1])
	}
	return r
}

func expired(lines ...string) bool {
	r := request("")
	r.Header["Authorization"] = lines
	return Expired(credentials, r, clock)
}

func TestWhichClaimsHaveExpired(t *testing.T) {
	for claims, want := range map[string]bool{
		`{"exp":999}`:                         true,
		`{"exp":1000}`:                        true,
		`{"exp":0}`:                           true,
		`{ "sub": "~~~???", "exp" : 9.99e2 }`: true,
		`{"exp":1000.5}`:                      false,
		`{"exp":1001}`:                        false,
		`{"exp":null}`:                        false,
		`{"exp":"999"}`:                       true,
		`{"exp":"1001"}`:                      false,
		`{"exp":"soon"}`:                      false,
		`{"sub":"exp","act":{"exp":1}}`:       false,
		`[1]`:                                 false,
		``:                                    false,
	} {
		if got := expired("Bearer " + token(claims)); got != want {
			t.Errorf("%s: got %t", claims, got)
		}
	}
}

func TestWhichLinesHoldAJWT(t *testing.T) {
	old := token(`{"exp":1,"a":1}`)
	for line, want := range map[string]bool{
		"bearer " + old:   true,
		"BEARER   " + old: true,
		"Bearer e30." + base64.URLEncoding.EncodeToString([]byte(`{"exp":10}`)) + ".": true,
		"JWT " + old: true,
		"Bearer " + token(`{"exp":2000}`) + "," + old: true,
		"Bearer " + strings.TrimSuffix(old, ".c2ln"):  false,
		"Bearer a.!.c": false,
		"Bearer":       false,
	} {
		if got := expired("Bearer opaque", line); got != want {
			t.Errorf("%s: got %t", line, got)
		}
	}
}

func TestWhereAJWTCounts(t *testing.T) {
	old := token(`{"exp":1}`)
	for r, want := range map[*http.Request]bool{
		request("", "X-Token", old):                                    true,
		request("", "X-Assertion", old):                                true,
		request("", "Cookie", `a=1; s="`+old+`"`):                      true,
		request("", "Cookie", "s=%7B%22t%22%3A%22"+old+"%22%7D"):       true,
		request("a=1&access_token=" + old):                             true,
		request("t=e30." + url.QueryEscape("eyJleHAiOjEwfQ==") + ".s"): true,
		request(old):               true,
		request("", "Cookie", old): true,
		request("t=" + strings.ReplaceAll(old, ".", "%2E")): true,
		request("", "Cookie", "_ga="+old):                   false,
		request("", "Referer", "/?t="+old):                  false,
		request("host=www.example.com"):                     false,
	} {
		if got := Expired(credentials, r, clock); got != want {
			t.Errorf("?%s %v: got %t", r.URL.RawQuery, r.Header, got)
		}
	}
}

func TestWhichCredentialsAllExpire(t *testing.T) {
	dated := token(`{"exp":2000}`)
	for r, want := range map[*http.Request]bool{
		request("a=1", "Authorization", "Bearer "+dated, "X-Org", "1"):     true,
		request("", "Cookie", "_ga=1; s="+dated):                           true,
		request("", "Authorization", "Bearer "+token(`{"sub":"ann"}`)):     false,
		request("", "Authorization", "Bearer "+dated, "Cookie", "sid=abc"): false,
		request("t="+dated, "X-Api-Key", "abc"):                            false,
	} {
		if got := AllExpire(credentials, &keys.Request{HTTP: r, Replacer: caddy.NewReplacer()}); got != want {
			t.Errorf("?%s %v: got %t", r.URL.RawQuery, r.Header, got)
		}
	}
}

func FuzzExpired(f *testing.F) {
	f.Add(`a.b.c`, 999)
	f.Add(`","exp":5000,"`, 1001)
	f.Fuzz(func(t *testing.T, text string, exp int) {
		expired("Bearer "+text, "Bearer "+token(text))
		claims, _ := json.Marshal(map[string]any{"aud": text, "exp": exp})
		if len(claims) < maxPayload/2 && expired("Bearer "+token(string(claims))) != (exp <= 1000) {
			t.Errorf("%s is misjudged", claims)
		}
	})
}

func BenchmarkExpired(b *testing.B) {
	r := request("", "Authorization", "Bearer "+token(`{"sub":"`+strings.Repeat("a", 300)+`","exp":2000}`))
	b.ReportAllocs()
	for b.Loop() {
		Expired(credentials, r, clock)
	}
}
