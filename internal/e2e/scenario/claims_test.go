package scenario

import (
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt/jwttest"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestWhatBackendsSpeak(t *testing.T) { everywhere(t, claimScenarios, purgeRequestScenarios) }

type claims = jwttest.Claims

const jwtBlock = "jwt {\nsecret " + jwttest.Secret + "\n}\nscope shared\n"

func signedIn(t *testing.T, c claims) []string { return jwttest.Bearer(jwttest.Token(t, c)) }

var claimScenarios = []scenario{{
	name:   "a request whose token is not taken is filtered as any other bypass",
	routes: jwtBlock + "route /rows {\nfilter {\nwhere kind\n}\n}",
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("/rows", rig.Respond(http.StatusOK, `[{"kind":1},{"kind":2}]`))
		s.Get(t, "/rows?kind=2", "Authorization", "Bearer opaque").Want(t, "detail=token").WantBody(t, `[{"kind":2}]`)
	},
}, {
	name: "a tenant's users share, and a bad token gets nothing on any route",
	routes: jwtBlock + `route /plan {
			param org {jwt.[https://example.com/org].id} default=none
		}
		route /news`,
	play: func(t *testing.T, s *stage) {
		member := func(user string, org int) claims {
			return claims{"sub": user, "https://example.com/org": claims{"id": org}}
		}
		s.Warm(t, "/plan", signedIn(t, member("ann", 1))...)
		s.peer.Get(t, "/plan", signedIn(t, member("bob", 1))...).Want(t, "hit")
		s.Get(t, "/plan", signedIn(t, member("cat", 2))...).Want(t, "fwd=uri-miss")
		s.wantApart(t, "/plan", "/news")
		for _, target := range []string{"/plan", "/news"} {
			s.wantNeverStored(t, "detail=token", target, jwttest.Bearer(jwttest.Forged(t, member("ann", 1)))...)
			s.wantNeverStored(t, "detail=token", target, signedIn(t, claims{"exp": nil})...)
		}
	},
}, {
	name:   "a rule from outside binds a claim",
	routes: jwtBlock + "purge_on POST /checkout sub={jwt.sub}\nroute /orders {\nkey orders:{jwt.sub}\n}",
	play: func(t *testing.T, s *stage) {
		ann := signedIn(t, claims{"sub": "ann"})
		bob := signedIn(t, claims{"sub": "bob"})
		for what, c := range map[string]struct {
			writer []string
			want   string
		}{
			"hers":                  {ann, "!hit"},
			"expired":               {signedIn(t, claims{"sub": "ann", "exp": 1}), "!hit"},
			"without the claim":     {signedIn(t, nil), "!hit"},
			"two, so none is known": {append(bob, bob...), "!hit"},
			"another's":             {bob, "hit"},
			"forged":                {jwttest.Bearer(jwttest.Forged(t, claims{"sub": "ann"})), "!hit"},
			"none":                  {nil, "hit"},
		} {
			s.peer.Warm(t, "/orders", ann...)
			s.Send(t, http.MethodPost, "/checkout", nil, c.writer...)
			rig.WantEqual(t, what+": "+c.want, s.peer.Get(t, "/orders", ann...).Has(c.want), true)
		}
	},
}, {
	name: "a gate's yes outlasts a renewal, and serves no bad token",
	routes: jwtBlock + `gate user /mine {
			check /me
			key user:{jwt.sub}
			ttl 10m
		}
		gate member /ours {
			check /members/{jwt.sub}
			ttl 10m
			key member:{jwt.sub}
		}
		route /:page`,
	play: func(t *testing.T, s *stage) {
		expired := signedIn(t, claims{"sub": "ann", "exp": 1})
		for target, check := range map[string]string{"/mine": "GET /me", "/ours": "GET /members/ann"} {
			s.Warm(t, target, signedIn(t, claims{"sub": "ann"})...)
			s.backend.WantCallsDuring(t, check, 0, func() {
				s.Get(t, target, signedIn(t, claims{"sub": "ann", "jti": 2})...).Want(t, "hit")
			})
		}
		s.backend.WantCallsDuring(t, "GET /me", 2, func() { s.wantNeverStored(t, "detail=token", "/mine", expired...) })
		s.Get(t, "/ours", expired...).WantStatus(t, http.StatusUnauthorized)
	},
}, {
	name: "personal takes its account from a claim",
	routes: jwtBlock + `route /notes {
			personal {
				account {jwt.sub}
				owner by
				sort id
			}
		}`,
	play: func(t *testing.T, s *stage) {
		const hers = `[{"id":1,"by":null},{"id":2,"by":"ann"}]`
		s.backend.Handle("/notes", rig.Respond(http.StatusOK, hers, "Content-Type", "application/json"))
		s.Warm(t, "/notes", signedIn(t, claims{"sub": "ann"})...)
		s.Get(t, "/notes", signedIn(t, claims{"sub": "ann", "jti": 2})...).Want(t, "hit").WantBody(t, hers)
		s.Get(t, "/notes").Want(t, "hit").WantBody(t, `[{"id":1,"by":null}]`)
	},
}, {
	name: "the token's header is a credential, and browsers are told of it",
	routes: "jwt {\nsecret " + jwttest.Secret + `
			from header x-pass
		}
		route /news
		route /mine {
			scope shared
			key mine:{jwt.sub}
			browser_cache private
		}`,
	play: func(t *testing.T, s *stage) {
		ann := []string{"X-Pass", jwttest.Token(t, claims{"sub": "ann"})}
		s.wantNeverStored(t, "detail=credentials", "/news", ann...)
		rig.WantText(t, s.Warm(t, "/mine", ann...).Header.Get("Vary"), "X-Pass")
	},
}, {
	name: "a guest's answer tells browsers of the token's header",
	routes: "jwt {\nsecret " + jwttest.Secret + `
			from header x-pass
		}
		route /mine {
			scope shared
			param user {jwt.sub} default=guest
			browser_cache private
		}`,
	play: func(t *testing.T, s *stage) {
		rig.WantText(t, s.Warm(t, "/mine").Header.Get("Vary"), "X-Pass")
	},
}, {
	name:   "no ignore line hides the token's cookie",
	routes: "jwt {\nsecret " + jwttest.Secret + "\nfrom cookie _pass\n}\nignore cookie _*\nroute /news",
	play: func(t *testing.T, s *stage) {
		s.Warm(t, "/news", "Cookie", "_ga=1")
		s.Get(t, "/news", "Cookie", "_pass="+jwttest.Token(t, claims{"sub": "ann"})).Want(t, "!hit", "!stored")
	},
}}
