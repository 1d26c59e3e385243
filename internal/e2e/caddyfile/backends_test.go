package caddyfile

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt/jwttest"
)

func TestRefusalsOfTokensAndPurgeRequests(t *testing.T) {
	const secret = "jwt { ; secret " + jwttest.Secret + " ; "
	const verified = secret + "} ; "
	for _, c := range []refusal{
		{"jwt { #! ; issuer a ; }", "jwt has no key", "jwks URL"},
		{"jwt { ; secret short #! ; }", "too short", "32 bytes"},
		{"jwt { ; jwks id.example.com/keys #! ; }", "jwks", "https://"},
		{"jwt { ; jwks https://id.example.com ; key a.pem #! ; }", "both jwks and key", "keep one"},
		{secret + "from query token #! ; }", `"query"`, "from cookie NAME"},
		{secret + "from header #! ; }", "from lacks", "header NAME"},
		{secret + "from header Authorization: #! ; }", `"Authorization:"`, "X-Token"},
		{secret + "from header cookie #! ; }", "Cookie header", "from cookie NAME"},
		{"jwt { ; secret {file./run/secrets/the-secret-of-our-tokens} #! ; }", "jwt secret", "{env.X}"},
		{secret + "audience {vars.shop} #! ; }", "jwt audience", "{env.X}"},
		{"jwt { ; key doc.go #! ; }", "doc.go: it holds no PEM", "openssl"},
		{verified + "route /a { ; param a {jwt.https://a.test/org} #! ; }", "split", "{jwt.[https://a.test/org]}"},
		{"issuer a #!", `"issuer"`, "the jwt block"},
		{"route /a { ; key a:{jwt.sub} #! ; }", "{jwt.sub}", "jwt block"},
		{"purge_on any id={jwt.sub} #! ; route /a/:id", "{jwt.sub}", "jwt block"},
		{verified + "route /a { ; key a:{jwt.[a.b]} #! ; }", "{jwt.[a.b]}", "param org"},
		{verified + "route /a { ; param a {jwt.[a.b} #! ; }", `"[a.b"`, "in brackets"},
		{verified + "route /a/:id { ; purge_on event E id={jwt.sub} #! ; }", "{jwt.sub}", "no value here"},
		{verified + "route /a { ; key a:{jwt.sub} ; browser_cache public #! ; }", "token", "browser_cache private"},
		{"groups_from #!", "groups_from lacks", "HEADER..."},
		{"groups_from xkey ; groups_from Cache-Tags: #!", `"Cache-Tags:"`, "whole names"},
		{"route /a { ; groups_from xkey #! ; }", "groups_from", "directive"},
		{"purge_requests #!", "anyone", "remote_ip"},
		{"purge_requests * #!", "anyone", "remote_ip"},
		{"purge_requests 10.0.0.0/8 #!", "10.0.0.0/8 is no matcher", "remote_ip 10.0.0.0/8"},
		{"purge_requests query #!", "query has no arguments", "remote_ip"},
		{"purge_requests /a remote_ip ::1 #!", "nothing can follow /a", "block"},
		{"purge_requests @nobody #!", "purge_requests", "@nobody"},
	} {
		c.check(t, site("", c.lines))
	}
}
