package keys

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// request makes one of "METHOD URL", then header lines, then perhaps an empty line and a body.
func request(lines ...string) *Request {
	method, target, _ := strings.Cut(lines[0], " ")
	r := &Request{HTTP: httptest.NewRequest(method, target, nil)}
	for i, line := range lines[1:] {
		if line == "" {
			r.SetBody([]byte(lines[i+2]))
			break
		}
		name, value, _ := strings.Cut(line, ": ")
		r.HTTP.Header.Add(name, value)
	}
	original := http.Request{URL: new(*r.HTTP.URL)}
	ctx := context.WithValue(r.HTTP.Context(), caddyhttp.OriginalRequestCtxKey, original)
	r.HTTP = r.HTTP.WithContext(context.WithValue(ctx, caddyhttp.VarsCtxKey, map[string]any{}))
	r.Replacer = caddyhttp.NewTestReplacer(r.HTTP)
	return r
}

func postJSON(body string) *Request {
	return request("POST /", "Content-Type: application/json", "", body)
}

func postForm(body string) *Request {
	return request("POST /", "Content-Type: application/x-www-form-urlencoded", "", body)
}

func signedIn(r *Request, user string) *Request {
	r.Replacer = caddy.NewReplacer()
	r.Replacer.Set("http.auth.user.id", user)
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantRefusal(t *testing.T, input string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.60q: got error %v, want one with %q", input, err, want)
	}
}

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// some picks up to n times.
func some(random *rand.Rand, n int, choices ...string) (picked []string) {
	for range random.IntN(n + 1) {
		picked = append(picked, pick(random, choices...))
	}
	return picked
}
