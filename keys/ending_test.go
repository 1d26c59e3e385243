package keys

import (
	"net/http"
	"testing"
	"time"
)

func TestWhichSetCookieReplacesACredential(t *testing.T) {
	credentials := Credentials{IgnoredCookies: Globs{"_ga*"}}
	sent := []string{`sid=abc; _ga=1`, `cart[0]={"id":1}`}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for line, want := range map[string]bool{
		"sid=new":                   true,
		"sid=; Path=/":              true,
		" sid = abc ;max-age=0":     true,
		"sid=abc; Max-Age=-1":       true,
		`cart[0]={"id":2}`:          true,
		"sid=abc; Max-Age=60":       false,
		"sid=abc; HttpOnly":         false,
		`cart[0]={"id":1}; Path=/`:  false,
		"SID=new":                   false,
		"other=1":                   false,
		"other=; Max-Age=0":         false,
		"_ga=2":                     false,
		"":                          false,
		"sid=abc; Expires=whenever": false,

		"sid=abc; Expires=Thu, 01 Jan 1970 00:00:00 GMT":             true,
		"sid=abc; expires=Thu, 01-Jan-1970 00:00:01 GMT":             true,
		"sid=abc; Expires=Wed, 01 Jan 2031 00:00:00 GMT":             false,
		"sid=abc; Expires=Thu, 01 Jan 1970 00:00:00 GMT; Max-Age=60": false,
	} {
		response := http.Header{"Set-Cookie": {"first=1", line}}
		if got := credentials.ReplacesCookie(sent, response, now); got != want {
			t.Errorf("Set-Cookie: %s: got %v", line, got)
		}
	}
}
