package operate

import (
	"strconv"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt/jwttest"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestStatusSaysWhichHeadersAndTokensCostHits(t *testing.T) {
	t.Parallel()
	const directive = "ttl 10m\njwt {\nsecret " + jwttest.Secret + "\naudience shop\n}\nroute /news\n"
	s := start(t, 1, directive)
	for n := range 8 {
		s.first.Get(t, "/news", "X-Shop-Stamp", "s3cret"+strconv.Itoa(n))
		s.first.Get(t, "/news", jwttest.Bearer(jwttest.Token(t, jwttest.Claims{"aud": "game"}))...)
	}
	const line = "ignore header X-Shop-Stamp"
	status(t, s.first).
		WantJSON(t, "routes.0.suggestions.#.line", `["`+line+`"]`).
		WantJSON(t, "tokens.0.check", "audience").
		WantJSON(t, "tokens.0.count", "8")
	rig.WantText(t, run(t, s.first, 0, "status").Stdout, line, `it has the aud "game"`)

	s.site.Directive = directive + line
	s.first.Reload(t, s.site)
	s.first.Warm(t, "/news")
	s.first.Get(t, "/news", "X-Shop-Stamp", "9").Want(t, "hit")
	status(t, s.first).WantJSON(t, "routes.0.suggestions", "")
}
