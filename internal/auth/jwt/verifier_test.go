package jwt

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt/jwttest"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
)

type claims = jwttest.Claims

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, c Config) *Verifier {
	t.Helper()
	v, err := c.Compile()
	must(t, err)
	must(t, v.Open(telemetry.New()))
	t.Cleanup(func() { must(t, v.Close()) })
	return v
}

func withSecret(t testing.TB) *Verifier { return open(t, Config{Secrets: []string{jwttest.Secret}}) }

func wantState(t *testing.T, v *Verifier, what, token string, want State) {
	t.Helper()
	for range 2 { // the second time, it may be remembered
		if got := v.Verify(http.Header{"Authorization": {token}}, time.Now()).State; got != want {
			t.Errorf("%s: got state %d, want %d", what, got, want)
		}
	}
}

func newKeys(t *testing.T) map[jose.SignatureAlgorithm]crypto.Signer {
	t.Helper()
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	ecKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return map[jose.SignatureAlgorithm]crypto.Signer{jose.RS256: rsaKey, jose.ES256: ecKey, jose.EdDSA: edKey("a")}
}

// edKey is the same for each call with one name.
func edKey(name string) ed25519.PrivateKey {
	seed := make([]byte, ed25519.SeedSize)
	copy(seed, name)
	return ed25519.NewKeyFromSeed(seed)
}

func TestClaimsThatMakeATokenUnfit(t *testing.T) {
	v := open(t, Config{Secrets: []string{"older " + jwttest.Secret, jwttest.Secret}, Issuer: "id", Audience: "shop"})
	now := time.Now().Unix()
	for _, c := range []struct {
		name  string
		value any
		want  State
	}{
		{"aud", []string{"bank", "shop"}, Valid},
		{"exp", float64(now) + 600.5, Valid},
		{"nbf", now - 1, Valid},
		{"iat", now + 600, Valid},
		{"exp", now - 1, Unfit},
		{"exp", nil, Unfit},
		{"exp", strconv.FormatInt(now+600, 10), Unfit},
		{"nbf", now + 600, Unfit},
		{"nbf", "soon", Unfit},
		{"iss", "ID", Unfit},
		{"iss", nil, Unfit},
		{"aud", []string{"bank"}, Unfit},
		{"aud", nil, Unfit},
	} {
		all := claims{"iss": "id", "aud": "shop"}
		all[c.name] = c.value
		wantState(t, v, c.name, jwttest.Token(t, all), c.want)
	}
}

func TestARememberedTokenStopsAtItsExp(t *testing.T) {
	v := withSecret(t)
	header := http.Header{"Authorization": {jwttest.Token(t, claims{"sub": "ann", "exp": 1000})}}
	before := v.Verify(header, time.UnixMilli(999_999))
	after := v.Verify(header, time.UnixMilli(1_000_000))
	if before.State != Valid || after.State != Unfit || after.Signed().Member("sub").Text != "ann" {
		t.Errorf("got %v, then %v", before, after)
	}
	if before.Claims != after.Claims {
		t.Error("the token was read twice")
	}
}

func TestWhereATokenIsFound(t *testing.T) {
	token := jwttest.Token(t, nil)
	for i, c := range []struct {
		from   Config
		header http.Header
		want   State
	}{
		{Config{}, nil, Absent},
		{Config{}, http.Header{"Authorization": {"bEARER  " + token}}, Valid},
		{Config{}, http.Header{"Authorization": {"Basic YTpi"}}, Forged},
		{Config{}, http.Header{"Authorization": {token, token}}, Unchecked},
		{Config{}, http.Header{"Authorization": {strings.Repeat("a", maxTokenBytes+1)}}, Unchecked},
		{Config{Header: "x-id"}, http.Header{"X-Id": {token}}, Valid},
		{Config{Header: "x-id"}, http.Header{"Authorization": {token}}, Absent},
		{Config{Cookie: "id"}, http.Header{"Cookie": {"a=b; id=" + token}}, Valid},
		{Config{Cookie: "id"}, http.Header{"Cookie": {"id=" + token + "; id=x"}}, Unchecked},
		{Config{Cookie: "id"}, http.Header{"Authorization": {token}}, Absent},
	} {
		c.from.Secrets = []string{jwttest.Secret}
		if got := open(t, c.from).Verify(c.header, time.Now()).State; got != c.want {
			t.Errorf("case %d: got state %d, want %d", i, got, c.want)
		}
	}
}

func TestTheKeyOfAFileDecidesTheAlgorithm(t *testing.T) {
	signers := newKeys(t)
	file := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: []byte("broken")})
	for _, signer := range signers {
		der, err := x509.MarshalPKIXPublicKey(signer.Public())
		must(t, err)
		file = append(file, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})...)
	}
	path := filepath.Join(t.TempDir(), "keys.pem")
	must(t, os.WriteFile(path, file, 0o600))
	v := open(t, Config{Keys: []string{path}})

	for algorithm, signer := range signers {
		token := jwttest.Sign(t, algorithm, jose.JSONWebKey{Key: signer, KeyID: "any"}, nil)
		wantState(t, v, string(algorithm), token, Valid)
	}
	wantState(t, v, "another key", jwttest.Sign(t, jose.EdDSA, edKey("b"), nil), Forged)
	wantState(t, v, "another algorithm", jwttest.Sign(t, jose.PS256, signers[jose.RS256], nil), Forged)
	wantState(t, v, "the file as a secret", jwttest.Sign(t, jose.HS256, file, nil), Forged)
	wantState(t, v, "alg none", "eyJhbGciOiJub25lIn0.eyJleHAiOjk5OTk5OTk5OTl9.", Forged)
}

func TestRefusalsAtLoad(t *testing.T) {
	t.Setenv("TEST_SHORT", "hunter2")
	t.Setenv("TEST_PEM", "-----BEGIN PUBLIC KEY-----\nhunter2\n-----END PUBLIC KEY-----")
	t.Setenv("TEST_FILE", "key.go")
	for want, c := range map[string]Config{
		"32 bytes":          {Secrets: []string{"{env.TEST_SHORT}"}},
		"write key FILE":    {Secrets: []string{"{env.TEST_PEM}"}},
		"write secret":      {Keys: []string{"{env.TEST_SHORT}"}},
		"set TEST_UNSET":    {Secrets: []string{"{env.TEST_UNSET}"}},
		"no PEM public key": {Keys: []string{"{env.TEST_FILE}"}},
		"no such file":      {Keys: []string{"absent.pem"}},
		"https:// URL":      {JWKS: "{env.TEST_SHORT}"},
	} {
		v, err := c.Compile()
		must(t, err)
		err = v.Open(telemetry.New())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestBadTokensAreNotRemembered(t *testing.T) {
	v := withSecret(t)
	for i := range 1000 {
		token := jwttest.Forged(t, claims{"jti": i})
		wantState(t, v, "forged", token, Forged)
		if _, kept := v.known.GetIfPresent(token); kept {
			t.Fatal("a forged token takes memory")
		}
	}
}

func FuzzVerify(f *testing.F) {
	v := withSecret(f)
	f.Add(jwttest.Forged(f, nil))
	f.Add("Bearer e30.e30.")
	f.Fuzz(func(t *testing.T, text string) {
		if token := v.Verify(http.Header{"Authorization": {text}}, time.Now()); token.Claims != nil {
			t.Errorf("%q has claims", text)
		}
	})
}
