package jwt

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt/jwttest"
)

func TestEachRefusalIsCountedAndLoggedOnce(t *testing.T) {
	for _, c := range []struct{ check, token, says string }{
		{"form", "opaque", "no signed JWT"},
		{"signature", jwttest.Forged(t, claims{"iss": "a stranger's text"}), "verifies its HS256 signature"},
		{"issuer", jwttest.Token(t, claims{"iss": "id/"}), `it has the iss "id/", and the issuer line says "id"`},
		{"audience", jwttest.Token(t, claims{"iss": "id"}), `it has no aud, and the audience line says "shop"`},
		{"audience", jwttest.Token(t, claims{"iss": "id", "aud": []string{"a", "b"}}), `the aud ["a","b"]`},
		{"dates", jwttest.Token(t, claims{"iss": "id", "aud": "shop", "exp": nil}), "no exp"},
		{"nbf", jwttest.Token(t, claims{"iss": "id", "aud": "shop", "nbf": 1 << 40}), "before its nbf"},
		{"exp", jwttest.Token(t, claims{"iss": "id", "aud": "shop", "exp": 1}), "past its exp"},
	} {
		v := open(t, Config{Secrets: []string{jwttest.Secret}, Issuer: "id", Audience: "shop"})
		core, logs := observer.New(zap.WarnLevel)
		v.telemetry.SetLogger(zap.New(core))
		v.Verify(http.Header{}, time.Now())
		for range 3 {
			v.Verify(http.Header{"Authorization": {c.token}}, time.Now())
		}
		got := v.Refusals()
		if len(got) != 1 || got[0].Check != c.check || got[0].Count != 3 || !strings.Contains(got[0].Latest, c.says) {
			t.Errorf("%s: got %+v", c.check, got)
		}
		if logs.Len() != 1 || logs.FilterMessageSnippet(c.says).Len() != 1 {
			t.Errorf("%s: logged %+v", c.check, logs.All())
		}
	}
}

func TestASecretVerifiesEachHMACThatItIsLongEnoughFor(t *testing.T) {
	secret := strings.Repeat("s", 64)
	v := open(t, Config{Secrets: []string{secret}})
	for _, algorithm := range []jose.SignatureAlgorithm{jose.HS256, jose.HS384, jose.HS512} {
		wantState(t, v, string(algorithm), jwttest.Sign(t, algorithm, []byte(secret), nil), Valid)
	}
	for length, want := range map[int]int{47: 1, 48: 2, 63: 2} {
		if keys, _ := secretKeys(secret[:length]); len(keys) != want {
			t.Errorf("%d bytes give %d algorithms, want %d", length, len(keys), want)
		}
	}
}
