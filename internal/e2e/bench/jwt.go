package main

import (
	"strconv"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt/jwttest"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// claimHit has an entry and a token for each of 10,000 users.
var claimHit = &contender{"jwt-hit", func(b *bench) *target {
	const users = 10_000
	const directive = "ttl 1h\njwt {\nsecret " + jwttest.Secret +
		"\nissuer https://id.example.com\naudience shop\n}\n" +
		"route /items/:id {\nscope shared\nkey item:{id}:{jwt.sub}\npurge_on PUT /items/:id sub={jwt.sub}\n}"
	var requests []request
	for user := range users {
		claims := jwttest.Claims{"sub": "user" + strconv.Itoa(user), "iss": "https://id.example.com", "aud": "shop"}
		requests = append(requests, request{itemPath(user % keyCount), jwttest.Bearer(jwttest.Token(b, claims))})
	}
	return b.cache(rig.Site{Directive: directive}, b.startOrigin(productJSON(smallBody)), requests, fromMemory)
}}
