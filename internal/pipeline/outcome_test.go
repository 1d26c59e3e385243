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
		want     writeOutcome
	}{
		"200":                     {backend.Response{Status: 200}, committed},
		"204, cut short":          {backend.Response{Status: 204, Err: failure}, committed},
		"302":                     {backend.Response{Status: 302}, submitted},
		"303":                     {backend.Response{Status: 303}, submitted},
		"307":                     {backend.Response{Status: 307}, redirected},
		"nothing written":         {backend.Response{}, redirected},
		"409":                     {backend.Response{Status: 409}, refused},
		"a handler's 403":         {backend.Response{Err: caddyhttp.Error(403, failure)}, refused},
		"499":                     {backend.Response{Status: 499}, unknown},
		"500":                     {backend.Response{Status: 500}, unknown},
		"a failed dial":           {backend.Response{Err: failure}, unknown},
		"200 in place of a 500":   {backend.Response{Status: 200, HiddenStatus: 500}, unknown},
		"404 in place of a 200":   {backend.Response{Status: 404, HiddenStatus: 200}, redirected},
		"404 in place of a 403":   {backend.Response{Status: 404, HiddenStatus: 403}, refused},
		"a login page, for a 401": {backend.Response{Status: 302, HiddenStatus: 401}, redirected},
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
