package bearer

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"
)

var now = time.Unix(1000, 0)

func token(claims string) string {
	return "eyJhbGciOiJIUzI1NiJ9." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
}

func expired(lines ...string) bool { return Expired(http.Header{"Authorization": lines}, now) }

func TestWhichClaimsHaveExpired(t *testing.T) {
	for claims, want := range map[string]bool{
		`{"exp":999}`:                         true,
		`{"exp":1000}`:                        true,
		`{"exp":0}`:                           true,
		`{ "sub": "~~~???", "exp" : 9.99e2 }`: true,
		`{"exp":1000.5}`:                      false,
		`{"exp":1001}`:                        false,
		`{"exp":null}`:                        false,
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
		"Basic " + old:                               false,
		"Bearer " + old + ".iv.tag":                  false,
		"Bearer " + strings.TrimSuffix(old, ".c2ln"): false,
		"Bearer a.!.c":                               false,
		"Bearer":                                     false,
	} {
		if got := expired("Bearer opaque", line); got != want {
			t.Errorf("%s: got %t", line, got)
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
	header := http.Header{"Authorization": {"Bearer " + token(`{"sub":"`+strings.Repeat("a", 300)+`","exp":2000}`)}}
	b.ReportAllocs()
	for b.Loop() {
		Expired(header, now)
	}
}
