// Package jwttest signs tokens for tests and benchmarks.
package jwttest

import (
	"encoding/json"
	"maps"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Secret is just long enough for HS256.
const Secret = "0123456789abcdef0123456789abcdef" //nolint:gosec // for tests

// Claims are a token's. Its exp is in an hour unless it is given; nil leaves a claim out.
type Claims map[string]any

// Sign makes a token. A jose.JSONWebKey gives it a kid.
func Sign(t testing.TB, algorithm jose.SignatureAlgorithm, key any, claims Claims) string {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	all := Claims{"exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	payload, err := json.Marshal(all)
	must(err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil)
	must(err)
	signed, err := signer.Sign(payload)
	must(err)
	token, err := signed.CompactSerialize()
	must(err)
	return token
}

// Token is signed with Secret.
func Token(t testing.TB, claims Claims) string {
	t.Helper()
	return Sign(t, jose.HS256, []byte(Secret), claims)
}

// Forged is signed with another secret.
func Forged(t testing.TB, claims Claims) string {
	t.Helper()
	return Sign(t, jose.HS256, []byte("another "+Secret), claims)
}

// Bearer is a header's name and value.
func Bearer(token string) []string { return []string{"Authorization", "Bearer " + token} }
