package scenario

import (
	"encoding/base64"
	"fmt"
	"testing"
	"time"
)

func TestIdentity(t *testing.T) {
	t.Parallel()
	onRedis(t, 1, "").play(t, identityScenarios)
}

func bearerUntil(expiry time.Time) string {
	return "Bearer e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, expiry.Unix())) + ".c2ln"
}

var identityScenarios = []scenario{{
	name: "a gate's credentials count for the routes behind it",
	routes: `gate who /guarded/* {
			check /check
			credentials X-Badge
			ttl 1m
		}
		route /guarded/mine {
			scope private
		}
		route /guarded/plain
		route /open`,
	play: func(t *testing.T, s *stage) {
		for _, want := range []string{"stored", "hit"} {
			s.Get(t, "/guarded/mine", "X-Badge", "ann").Want(t, want)
			s.Get(t, "/guarded/mine", "X-Badge", "bob").Want(t, want)
			s.Get(t, "/open", "X-Badge", "ann").Want(t, want)
		}
		s.wantNeverStored(t, "detail=credentials", "/guarded/plain", "X-Badge", "ann")
	},
}, {
	name: "a private response needs a known credential",
	routes: `scope private
		route /mine
		route /forced {
			force private
		}`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", s.backend.EchoWith("Cache-Control", "private"))
		s.wantNeverStored(t, "detail=private", "/mine", "X-Badge", "ann")
		s.Get(t, "/mine", "X-User-Id", "ann").Want(t, "stored")
		s.Get(t, "/mine", "X-User-Id", "bob").Want(t, "stored")
		s.Get(t, "/forced").Want(t, "stored")
	},
}, {
	name: "an identity header is a credential unless the route names it",
	routes: `route /plain
		route /varied {
			vary X-Tenant-Id
		}
		route /keyed {
			key tenant:{header.X-Tenant-Id}
		}`,
	play: func(t *testing.T, s *stage) {
		s.wantNeverStored(t, "detail=credentials", "/plain", "X-Tenant-Id", "acme")
		s.Get(t, "/varied", "X-Tenant-Id", "acme").Want(t, "stored")
		s.Get(t, "/varied", "X-Tenant-Id", "other").Want(t, "stored")
		s.wantNeverStored(t, "detail=credentials", "/varied", "X-Tenant-Id", "acme", "Sudo", "ann")
		s.wantKey(t, "tenant:acme", "/keyed", "X-Tenant-Id", "acme")
	},
}, {
	name: "a JWT past its exp bypasses",
	routes: `scope shared
		route /list`,
	play: func(t *testing.T, s *stage) {
		s.Warm(t, "/list", "Authorization", bearerUntil(time.Now().Add(time.Hour)))
		s.wantNeverStored(t, "detail=token", "/list", "Authorization", bearerUntil(time.Now()))
		s.Get(t, "/list", "Authorization", "Bearer opaque").Want(t, "hit")
	},
}}
