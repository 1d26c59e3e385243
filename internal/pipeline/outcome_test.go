package pipeline

import (
	"errors"
	"net/http"
	"testing"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
)

func TestOutcomeOf(t *testing.T) {
	failure := errors.New("no answer")
	for name, c := range map[string]struct {
		response backend.Response
		want     Outcome
	}{
		"200":                     {backend.Response{Status: 200}, Committed},
		"204, cut short":          {backend.Response{Status: 204, Err: failure}, Committed},
		"302":                     {backend.Response{Status: 302}, Submitted},
		"303":                     {backend.Response{Status: 303}, Submitted},
		"307":                     {backend.Response{Status: 307}, Redirected},
		"nothing written":         {backend.Response{}, Redirected},
		"409":                     {backend.Response{Status: 409}, Refused},
		"a handler's 403":         {backend.Response{Err: caddyhttp.Error(403, failure)}, Refused},
		"499":                     {backend.Response{Status: 499}, Unknown},
		"500":                     {backend.Response{Status: 500}, Unknown},
		"a failed dial":           {backend.Response{Err: failure}, Unknown},
		"200 in place of a 500":   {backend.Response{Status: 200, HiddenStatus: 500}, Unknown},
		"404 in place of a 200":   {backend.Response{Status: 404, HiddenStatus: 200}, Redirected},
		"404 in place of a 403":   {backend.Response{Status: 404, HiddenStatus: 403}, Refused},
		"a login page, for a 401": {backend.Response{Status: 302, HiddenStatus: 401}, Redirected},
	} {
		if got := outcomeOf(&c.response); got != c.want {
			t.Errorf("%s: got outcome %d, want %d", name, got, c.want)
		}
	}
}

func TestMayHaveWritten(t *testing.T) {
	for _, c := range []struct {
		status int
		header http.Header
		want   bool
	}{
		{302, nil, true},
		{303, nil, true},
		{200, http.Header{"Set-Cookie": {"a=1"}}, true},
		{200, http.Header{"Cache-Control": {"private", "max-age=0, No-Store"}}, true},
		{200, http.Header{"Cache-Control": {"no-cache"}}, false},
		{301, nil, false},
	} {
		if got := mayHaveWritten(c.status, c.header); got != c.want {
			t.Errorf("%d %v: got %t, want %t", c.status, c.header, got, c.want)
		}
	}
}
