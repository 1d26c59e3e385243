package jwt

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt/jwttest"
)

// publisher stands in for an issuer's server, with no network.
type publisher struct {
	mu      sync.Mutex
	keys    []any // nil for an outage
	fetches int
}

func (p *publisher) RoundTrip(*http.Request) (*http.Response, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fetches++
	w := httptest.NewRecorder()
	if p.keys == nil {
		w.WriteHeader(http.StatusBadGateway)
	}
	err := json.NewEncoder(w).Encode(map[string]any{"keys": p.keys})
	return w.Result(), err
}

func (p *publisher) publish(keys ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.keys = keys
}

func (p *publisher) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fetches
}

func following(t *testing.T, p *publisher) *Verifier {
	t.Helper()
	v := open(t, Config{JWKS: "http://127.0.0.1/jwks"})
	v.remote.client.Transport = p
	v.Start()
	synctest.Wait()
	return v
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func published(id string) jose.JSONWebKey { return jose.JSONWebKey{Key: edKey(id).Public(), KeyID: id} }

func signedBy(t *testing.T, id string) string {
	return jwttest.Sign(t, jose.EdDSA, jose.JSONWebKey{Key: edKey(id), KeyID: id}, nil)
}

func TestKeysAreFetchedAgainForAnUnknownKid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &publisher{keys: []any{published("old")}}
		v := following(t, p)
		wantState(t, v, "the old key", signedBy(t, "old"), Valid)

		p.publish(published("new"))
		wantState(t, v, "the new key, at once", signedBy(t, "new"), Unchecked)
		pass(fetchPause)
		wantState(t, v, "the new key", signedBy(t, "new"), Valid)

		before := p.count()
		for range 20 {
			wantState(t, v, "the withdrawn key", signedBy(t, "old"), Unchecked)
			pass(time.Second)
		}
		if got := p.count() - before; got != 4 {
			t.Errorf("got %d fetches in 20 s, want 4", got)
		}
	})
}

func TestKeysAreFetchedAgainForATokenWithoutAKid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &publisher{keys: []any{published("old")}}
		v := following(t, p)
		p.publish(published("new"))
		token := jwttest.Sign(t, jose.EdDSA, edKey("new"), nil)
		wantState(t, v, "at once", token, Forged)
		pass(fetchPause)
		wantState(t, v, "after the next fetch", token, Valid)
	})
}

func TestKeysOutlastAnOutageAndNotTheirWithdrawal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := new(publisher)
		v := following(t, p)
		token := signedBy(t, "a")
		wantState(t, v, "before the first answer", token, Unchecked)
		p.publish(published("a"))
		pass(fetchPause)
		p.publish()
		pass(10 * refreshEvery)
		wantState(t, v, "in an outage", token, Valid)
		p.publish(published("b"))
		pass(refreshEvery)
		wantState(t, v, "once withdrawn", token, Unchecked)
	})
}

func TestAKeyThatCannotBeUsedSpoilsNoOther(t *testing.T) {
	signers := newKeys(t)
	synctest.Test(t, func(t *testing.T) {
		p := &publisher{keys: []any{
			map[string]string{"kty": "unheard-of"},
			jose.JSONWebKey{Key: []byte(jwttest.Secret)},
			jose.JSONWebKey{Key: edKey("enc").Public(), KeyID: "enc", Use: "enc"},
			jose.JSONWebKey{Key: signers[jose.RS256].Public(), KeyID: "PS256", Algorithm: "PS256"},
		}}
		for algorithm, signer := range signers {
			p.keys = append(p.keys, jose.JSONWebKey{Key: signer.Public(), KeyID: string(algorithm)})
		}
		v := following(t, p)
		sign := func(algorithm jose.SignatureAlgorithm, key any, id string) string {
			return jwttest.Sign(t, algorithm, jose.JSONWebKey{Key: key, KeyID: id}, nil)
		}
		for algorithm, signer := range signers {
			wantState(t, v, string(algorithm), sign(algorithm, signer, string(algorithm)), Valid)
			wantState(t, v, string(algorithm)+" without kid", sign(algorithm, signer, ""), Valid)
		}
		wantState(t, v, "the key's alg", sign(jose.PS256, signers[jose.RS256], "PS256"), Valid)
		wantState(t, v, "not the key's alg", sign(jose.RS256, signers[jose.RS256], "PS256"), Forged)
		wantState(t, v, "a published secret", jwttest.Token(t, nil), Forged)
		wantState(t, v, "a key to encrypt with", signedBy(t, "enc"), Unchecked)
	})
}
