package scenario

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestSharing(t *testing.T) { everywhere(t, sharingScenarios, endingScenarios) }

// repeating is a script that answers with the value of a request header.
func repeating(name string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		rig.Respond(http.StatusOK, r.Header.Get(name), header...)(w, r)
	}
}

var sharingScenarios = []scenario{{
	name: "an unknown header counts under a route's own ttl",
	routes: `ignore header X-Shop-* X-Varied
		route /page {
			browser_cache private
		}
		route /varied
		route /origin {
			ttl origin
		}`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", repeating("Hx-Request", "Cache-Control", "max-age=600"))
		s.Warm(t, "/page", "HX-Request", "true").WantBody(t, "true").WantHeader(t, "Vary", "Hx-Request")
		s.peer.Get(t, "/page").Want(t, "stored").WantBody(t, "")
		s.peer.Get(t, "/page", "HX-Request", "true", "X-Shop-Build", "7").Want(t, "hit").WantBody(t, "true")

		s.Warm(t, "/origin")
		s.Get(t, "/origin", "X-Anything", "1").Want(t, "hit")

		s.backend.Handle("/varied", repeating("X-Varied", "Vary", "X-Varied"))
		s.Warm(t, "/varied", "X-Varied", "a")
		s.Get(t, "/varied", "X-Varied", "b").WantBody(t, "b")
	},
}, {
	name:   "ordinary clients and proxies share one entry",
	routes: `route /page`,
	play: func(t *testing.T, s *stage) {
		s.Warm(t, "/page")
		for name, header := range ordinaryClients {
			for _, added := range [][]string{nil, cloudflareAdds, tracersAdd} {
				if reply := s.Get(t, "/page", slices.Concat(header, added)...); !reply.Has("hit") {
					t.Errorf("%s with %q: %s", name, added, reply)
				}
			}
		}
		// These two add a header that may change the answer, but that most of their clients have in common.
		for _, added := range [][]string{append([]string{"CF-IPCountry", "US"}, cloudflareAdds...), awsAdds} {
			s.Warm(t, "/page", added...)
			for _, header := range ordinaryClients {
				s.Get(t, "/page", slices.Concat(header, added, tracersAdd)...).Want(t, "hit")
			}
		}
	},
}, {
	name: "a response that hands out a session is not stored",
	routes: `route /basket {
			scope private
		}
		route /stripped {
			strip Sw-*
		}
		route /shared {
			scope shared
		}`,
	play: func(t *testing.T, s *stage) {
		const name = "Sw-Context-Token"
		s.backend.Handle("*", s.backend.EchoWith(name, "ann"))
		s.wantNeverStored(t, "detail=session-header", "/basket")
		s.wantNeverStored(t, "detail=session-header", "/basket", name, "old")
		s.Warm(t, "/basket", name, "ann").WantHeader(t, name, "ann")
		s.Warm(t, "/basket", "Authorization", "Bearer ann").WantHeader(t, name, "ann")
		s.Warm(t, "/stripped").WantHeader(t, name, "")
		s.Get(t, "/shared", name, "ann").Want(t, "stored").WantHeader(t, name, "ann")
		s.Get(t, "/shared", name, "bob").Want(t, "hit").WantHeader(t, name, "")
	},
}, {
	name: "Vary cannot name a header that is set later from outside the variant",
	routes: `route /*
		}
		reverse_proxy /set/* $BACKEND {
			header_up X-Real-IP {remote_host}
			header_up X-Schema {header.X-Org}`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("/set/address", s.backend.EchoWith("Vary", "x-real-ip"))
		s.wantNeverStored(t, "detail=vary", "/set/address")
		s.backend.Handle("/set/schema", repeating("X-Schema", "Vary", "X-Schema"))
		s.Warm(t, "/set/schema", "X-Org", "a")
		s.Warm(t, "/set/schema", "X-Org", "b").WantBody(t, "b")
		s.Warm(t, "/set/other")
	},
}, {
	name: "Vary cannot name a header that is set later from the answer to forward_auth",
	site: "forward_auth $BACKEND {\nuri /who\n}",
	routes: `scope shared
		}
		reverse_proxy /inbox $BACKEND {
			header_up X-Viewer {rp.header.X-Viewer}`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("/who", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Viewer", r.Header.Get("Authorization"))
		})
		s.backend.Handle("/inbox", repeating("X-Viewer", "Vary", "X-Viewer"))
		for _, viewer := range []string{"ann", "bob"} {
			s.Get(t, "/inbox", "Authorization", viewer).WantBody(t, viewer).Want(t, "detail=vary")
		}
	},
}, {
	name: "a later matcher on the answer to forward_auth keeps entries apart",
	site: "forward_auth $BACKEND {\nuri /who\n}\n@staff vars {rp.header.X-Role} staff",
	routes: `scope shared
		}
		reverse_proxy @staff $BACKEND {
			rewrite /staff`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("/who", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Role", r.Header.Get("Authorization"))
		})
		s.Warm(t, "/home", "Authorization", "staff").WantJSON(t, "path", "/staff")
		s.Warm(t, "/home", "Authorization", "guest").WantJSON(t, "path", "/home")
	},
}, {
	name: "tokens for different purposes share nothing",
	routes: jwtBlock + `gate user /gated {
			check /check
			key user:{jwt.sub}
			ttl 10m
		}
		route /me {
			key me:{jwt.sub}
		}
		route /gated`,
	play: func(t *testing.T, s *stage) {
		purposes := []string{
			"iss", "aud", "scope", "scp", "typ", "token_type", "token_use", "role", "roles", "permissions",
		}
		s.Warm(t, "/me", signedIn(t, claims{"sub": "ann"})...)
		s.Warm(t, "/gated", signedIn(t, claims{"sub": "ann"})...)
		for _, name := range purposes {
			token := signedIn(t, claims{"sub": "ann", name: []string{"other"}})
			s.Get(t, "/me", token...).Want(t, "stored")
			s.Get(t, "/me", signedIn(t, claims{"sub": "ann", name: []string{"other"}, "jti": "2"})...).Want(t, "hit")
			s.backend.WantCallsDuring(t, "GET /check", 1, func() { s.Get(t, "/gated", token...) })
		}
	},
}, {
	name: "Vary: Cookie leaves out ignored cookies",
	routes: `ignore cookie _ga*
		scope shared
		route /page`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", s.backend.EchoWith("Vary", "Cookie"))
		s.Warm(t, "/page", "Cookie", "_ga=1; sid=a")
		s.peer.Get(t, "/page", "Cookie", "sid=a; _ga=2").Want(t, "hit")
		s.Get(t, "/page", "Cookie", "_ga=1; sid=b").Want(t, "stored")
	},
}}

func wantTTLNear(t *testing.T, reply *rig.Reply, want time.Duration) {
	t.Helper()
	seconds, _ := strconv.Atoi(reply.CacheStatus()["ttl"])
	if left := time.Duration(seconds) * time.Second; left > want || left < want-time.Minute {
		t.Errorf("%s: want a ttl of about %s", reply, want)
	}
}

var endingScenarios = []scenario{{
	name: "private_ttl caps the entries of credentials whose end cannot be seen",
	ttl:  "1h",
	routes: `scope private
		gate who /gated {
			check /check
			ttl 1m
		}
		route /gated
		route /mine
		route /longer {
			private_ttl 20m
		}
		route /shared {
			scope shared
		}`,
	play: func(t *testing.T, s *stage) {
		session := []string{"Cookie", "sid=1"}
		token := []string{"Authorization", bearerUntil(time.Now().Add(time.Hour))}
		wantTTLNear(t, s.Warm(t, "/mine", session...), 5*time.Minute)
		wantTTLNear(t, s.Warm(t, "/mine", slices.Concat(session, token)...), 5*time.Minute)
		wantTTLNear(t, s.Warm(t, "/longer", session...), 20*time.Minute)
		wantTTLNear(t, s.Warm(t, "/mine"), time.Hour)
		wantTTLNear(t, s.Warm(t, "/mine", token...), time.Hour)
		wantTTLNear(t, s.Warm(t, "/gated", session...), time.Hour)
		wantTTLNear(t, s.Warm(t, "/shared", session...), time.Hour)
	},
}, {
	name: "a JWT past its exp bypasses wherever it stands",
	routes: `scope private
		route /mine`,
	play: func(t *testing.T, s *stage) {
		old := bearerUntil(time.Now())[len("Bearer "):]
		s.wantNeverStored(t, "detail=token", "/mine", "Cookie", "a=1; session="+old)
		s.wantNeverStored(t, "detail=token", "/mine", "X-Access-Token", old)
		s.wantNeverStored(t, "detail=token", "/mine?access_token="+old)
	},
}, {
	name: "a signed request arrives as it was sent",
	routes: `scope private
		route /named
		route /orders/:id {
			purge_on POST /orders id={response.id}
		}
		route /*`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", repeating("Accept-Encoding"))
		for _, header := range [][]string{
			{"Authorization", "AWS4-HMAC-SHA256 Credential=a, Signature=00"},
			{"Authorization", `Signature keyId="a",signature="AA=="`},
			{"Signature", "sig1=:AA==:"},
		} {
			s.Get(t, "/named", append(header, "Accept-Encoding", "br")...).Want(t, "detail=signed").WantBody(t, "br")
			s.Send(t, http.MethodPost, "/orders", nil, append(header, "Accept-Encoding", "br")...).WantBody(t, "br")
		}
		for _, name := range []string{"sig", "Signature", "X-Amz-Signature"} {
			s.wantNeverStored(t, "detail=signed", "/file?a=1&"+name+"=00")
			s.Warm(t, "/named?"+name+"=00")
		}
		s.Warm(t, "/file?design=signature")
	},
}, {
	name:   "a response lives for half of what its presigned link has left",
	ttl:    "1h",
	routes: `route /*`,
	play: func(t *testing.T, s *stage) {
		linking := func(left time.Duration) http.HandlerFunc {
			link := fmt.Sprintf("https://files.test/a?Expires=%d&Signature=00", time.Now().Add(left).Unix())
			return rig.Respond(http.StatusOK, map[string]string{"photo": link})
		}
		s.backend.Handle("/live", linking(20*time.Minute))
		wantTTLNear(t, s.Warm(t, "/live"), 10*time.Minute)
		s.backend.Handle("/dead", linking(-time.Second))
		s.wantNeverStored(t, "detail=signed-link", "/dead")
	},
}}
