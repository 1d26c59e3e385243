package session

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// signedHello is what the cookie-signature package makes of "hello" with the secret "tobiiscool".
const signedHello = "s:hello.DGDUkGlIkCzPz+C0B064FNgHdEjox7ch8tOBGslZ5QI"

func compile(t testing.TB) *Sessions {
	t.Helper()
	s, err := (&Config{Secrets: []string{"newer", "tobiiscool"}}).Compile(conf.FromEnvironment)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestIssued(t *testing.T) {
	issued := "connect.sid=" + url.QueryEscape(signedHello) + "; Path=/; HttpOnly"
	for _, c := range []struct {
		lines []string
		want  string
	}{
		{[]string{"theme=dark", issued}, "hello"},
		{[]string{issued, "connect.sid=; Max-Age=0"}, ""},
		{[]string{"other" + issued}, ""},
		{[]string{strings.Replace(issued, "hello", "hallo", 1)}, ""},
	} {
		if got := compile(t).Issued(http.Header{"Set-Cookie": c.lines}); got != c.want {
			t.Errorf("%q issues %q, want %q", c.lines, got, c.want)
		}
	}
}

func FuzzASignedIDComesBack(f *testing.F) {
	for _, id := range []string{"a", "a.b.", "s:+/%41;é"} {
		f.Add(id)
	}
	s := compile(f)
	f.Fuzz(func(t *testing.T, id string) {
		for secret, want := range map[string]string{"newer": id, "tobiiscool": id, "retired": "", "": ""} {
			cookie := strings.ReplaceAll(rig.SessionCookie(s.Cookie, id, secret), "+", "%20") // as encodeURIComponent
			if got := s.ID(http.Header{"Cookie": {"theme=dark; " + cookie}}); got != keys.Text(want) {
				t.Errorf("%q signed with %q is %+v", id, secret, got)
			}
		}
	})
}

func FuzzOnlyTheSignedValuePasses(f *testing.F) {
	for _, value := range []string{
		signedHello, url.QueryEscape(signedHello), `"` + signedHello + `"`,
		signedHello + "=", signedHello[2:], signedHello[:len(signedHello)-1] + "J", "s:hello.", "s:.", "%",
	} {
		f.Add(value)
	}
	s := compile(f)
	f.Fuzz(func(t *testing.T, value string) {
		plain, _ := url.PathUnescape(strings.Trim(value, `"`))
		var want string
		if plain == signedHello {
			want = "hello"
		}
		if id := s.unsign(value); id != want {
			t.Errorf("%q is the session %q", value, id)
		}
	})
}
