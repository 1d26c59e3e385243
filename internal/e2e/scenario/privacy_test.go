package scenario

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestPrivacy(t *testing.T) {
	t.Parallel()
	onRedis(t, 2, "").play(t, privacyScenarios)
}

var credentialHeaders = []string{
	"Authorization",
	"Cookie",
	"X-Auth-Id",
	"X-Access-Token",
	"Session-Id",
	"X-Jwt",
	"X-Api-Key",
	"Apikey",
	"X-Remote-User",
}

// basicAuth admits ann and bob with the password "pw", then hides their header
// so that only {http.auth.user.id} tells them apart.
const basicAuth = `basic_auth {
		ann $2a$04$DMI7ue1q2TuxqjAKQTwcjuFJ1p0pdzRSyRVP1ig626V2wGh7SH8SK
		bob $2a$04$DMI7ue1q2TuxqjAKQTwcjuFJ1p0pdzRSyRVP1ig626V2wGh7SH8SK
	}
	request_header -Authorization`

const annLogin, bobLogin = "Basic YW5uOnB3", "Basic Ym9iOnB3"

var privacyScenarios = []scenario{{
	name: "credentials bypass by default",
	routes: `credentials X-Tenant
		route /me {
			credentials X-Badge
		}`,
	play: func(t *testing.T, s *stage) {
		s.Get(t, "/me", "Cookie", "u=a").Want(t, "fwd=bypass")
		s.Get(t, "/me").Want(t, "stored")
		for _, header := range append([]string{"X-Tenant", "X-Badge"}, credentialHeaders...) {
			s.Get(t, "/me", header, "u=a").Want(t, "fwd=bypass", "detail=credentials")
		}
		s.Get(t, "/me", "User-Agent", "a").Want(t, "hit")
		s.Get(t, "/me", "X-User-Language", "de").Want(t, "stored")
	},
}, {
	name: "scope private keeps a variant for each set of credentials",
	routes: `route /mine {
			scope private
		}`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", s.backend.EchoWith("Cache-Control", "private"))
		for _, want := range []string{"stored", "hit"} {
			s.Get(t, "/mine").Want(t, "!stored", "detail=private")
			s.Get(t, "/mine", "Authorization", "u=a", "Cookie", "u=b").Want(t, want)
			s.Get(t, "/mine", "Authorization", "u=a", "Authorization", "u=b").Want(t, want)
			for _, header := range credentialHeaders {
				s.Get(t, "/mine", header, "u=a").Want(t, want)
				s.peer.Get(t, "/mine", header, "u=b").Want(t, want)
			}
		}
	},
}, {
	name: "Redis holds no credential",
	routes: `route /vault {
			scope private
		}`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", s.backend.EchoWith("Vary", "Authorization, Cookie"))
		s.wantKey(t, "vault", "/vault", "Authorization", "Bearer hunter2", "Cookie", "sid=hunter2")
		stored := fmt.Sprint(s.redis.HGetAll(t.Context(), "cache:vault").Val())
		if strings.Contains(stored, "hunter2") {
			t.Errorf("the entry has the credential: %q", stored)
		}
	},
}, {
	name: "scope shared shares by key, but not what is marked private",
	routes: `route /public/:id {
			scope shared
		}`,
	play: func(t *testing.T, s *stage) {
		s.Get(t, "/public/1", "Cookie", "u=a").Want(t, "stored")
		s.Get(t, "/public/1", "Authorization", "b").Want(t, "hit")
		s.Get(t, "/public/1").Want(t, "hit")
		s.backend.Handle("*", s.backend.EchoWith("Cache-Control", "private"))
		s.wantNeverStored(t, "detail=private", "/public/2", "Cookie", "u=a")
	},
}, {
	name: "an ignored cookie is no credential",
	routes: `route /page {
			ignore cookie _ga* theme
		}`,
	play: func(t *testing.T, s *stage) {
		s.Get(t, "/page", "Cookie", "_ga_1=x; theme=dark").Want(t, "stored")
		s.Get(t, "/page").Want(t, "hit")
		for _, cookies := range []string{"theme=dark; sid=1", "theme=dark; nameless", `theme=dark; sid={"a":"é"}`} {
			s.Get(t, "/page", "Cookie", cookies).Want(t, "detail=credentials")
		}
	},
}, {
	name: "Caddy's own user is a credential, and its auth runs before hits",
	site: basicAuth,
	routes: `route /default
		route /own {
			scope private
		}
		route /team {
			scope shared
		}`,
	play: func(t *testing.T, s *stage) {
		s.Get(t, "/default", "Authorization", annLogin).Want(t, "detail=credentials")
		s.Warm(t, "/own", "Authorization", annLogin)
		s.Get(t, "/own", "Authorization", bobLogin).Want(t, "stored")
		s.Warm(t, "/team", "Authorization", annLogin)
		s.Get(t, "/team").WantStatus(t, http.StatusUnauthorized)
	},
}, {
	name: "respond and abort rules run before hits",
	site: `@outside header X-Zone outside
		respond @outside 403
		@banned header X-Zone banned
		abort @banned`,
	routes: `route /inside`,
	play: func(t *testing.T, s *stage) {
		s.Warm(t, "/inside")
		s.Get(t, "/inside", "X-Zone", "outside").WantStatus(t, http.StatusForbidden)
		if reply, err := s.Try(t.Context(), http.MethodGet, "/inside", nil, "X-Zone", "banned"); err == nil {
			t.Errorf("an aborted request got %s", reply)
		}
	},
}, {
	name: "a cookie reaches only the client that fetched it",
	routes: `route /forced {
			force set-cookie
		}`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", s.backend.EchoWith("Set-Cookie", "id=secret"))
		finish := beginSlowRead(t, s.Client, s.backend, "/forced")
		waiter := s.Begin(http.MethodGet, "/forced", nil)
		awaitInFlight(t, s.node, 2)
		finish().Want(t, "stored").WantHeader(t, "Set-Cookie", "id=secret")
		waiter.Reply(t).WantHeader(t, "Set-Cookie", "")
		s.peer.Get(t, "/forced").Want(t, "hit").WantHeader(t, "Set-Cookie", "")
		stored := fmt.Sprint(s.redis.HGetAll(t.Context(), "cache:forced").Val())
		if strings.Contains(stored, "secret") {
			t.Errorf("the entry has the cookie: %q", stored)
		}
	},
}}

func TestSchemeAndClientCertificateSetRequestsApart(t *testing.T) {
	t.Parallel()
	certs := rig.NewCerts(t)
	site := rig.Site{
		Store:     rig.StartRedis(t),
		Backend:   rig.StartBackend(t),
		Options:   patientTimeout,
		Directive: itemRoute,
	}
	rig.StartNode(t, site).Warm(t, "/items/1")

	site.Global = "servers {\nstrict_sni_host insecure_off\n}"
	site.Before = fmt.Sprintf("tls %s %s {\nclient_auth {\nmode request\n}\n}", certs.Cert, certs.Key)
	secure := rig.StartNode(t, site)
	known := certs.ClientConfig(t)
	anonymous := certs.ClientConfig(t)
	anonymous.Certificates = nil
	secure.OverTLS(t, anonymous).Get(t, "/items/1").Want(t, "stored")
	secure.OverTLS(t, known).Get(t, "/items/1").Want(t, "fwd=bypass", "detail=credentials")
}

func TestABrowserIsToldOfEachCredential(t *testing.T) {
	t.Parallel()
	site := rig.Site{Backend: rig.StartBackend(t), Directive: "ttl 1h\nscope private\nbrowser_cache private"}
	node := rig.StartNode(t, site)
	node.Warm(t, "/me", "X-User-Token", "a").WantHeader(t, "Vary", "Authorization, Cookie, X-User-Token")
}
