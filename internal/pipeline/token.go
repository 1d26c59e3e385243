package pipeline

import (
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func (x *exchange) readToken() {
	if x.bound == nil { // a prefetch speaks for no user
		x.setToken(x.Tokens.Verify(x.r.Header, time.Now()))
	}
}

func (x *exchange) setToken(token jwt.Token) {
	x.token = token
	x.request.Claims = token.Vouched()
	x.request.Purpose = token.Purpose
}

// hasBadToken reports whether the directive verifies tokens, and the request has one that is not valid.
func (x *exchange) hasBadToken() bool {
	if x.Tokens == nil {
		return false
	}
	x.load(keys.FromJWT, 0)
	return x.token.IsBad()
}
