package jwt

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

var (
	// secretBytes is the least size of a secret: that of the algorithm's hash, as RFC 7518 section 3.2 asks.
	secretBytes = map[jose.SignatureAlgorithm]int{jose.HS256: 32, jose.HS384: 48, jose.HS512: 64}

	rsaAlgorithms   = []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512}
	curveAlgorithms = map[string]jose.SignatureAlgorithm{"P-256": jose.ES256, "P-384": jose.ES384, "P-521": jose.ES512}
	// allAlgorithms end with two that no key has. A token of theirs is not malformed, only one that we cannot check.
	allAlgorithms = slices.Concat(rsaAlgorithms, []jose.SignatureAlgorithm{
		jose.HS256, jose.HS384, jose.HS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA, "Ed25519", "ES256K",
	})
)

var errNoPublicKey = errors.New("it holds no PEM public key or certificate of RSA, ECDSA or Ed25519: " +
	"openssl pkey -pubout makes one of a private key")

// key verifies by one algorithm, whatever a token asks for.
type key struct {
	id        string
	algorithm jose.SignatureAlgorithm
	material  any
}

// keySet never changes, so that its address says which keys have checked a token.
type keySet struct{ keys []key }

// secretKeys has a key for each HMAC algorithm that the secret is long enough for.
func secretKeys(secret string) (keys []key, _ error) {
	if strings.Contains(secret, "-----BEGIN") { // whoever knows a public key could sign with its text
		return nil, errors.New("it is a PEM key or certificate: put it in a file, and write key FILE")
	}
	for algorithm, leastBytes := range secretBytes {
		if len(secret) >= leastBytes {
			keys = append(keys, key{algorithm: algorithm, material: []byte(secret)})
		}
	}
	if keys == nil {
		return nil, fmt.Errorf("it is too short for HS256: use one of %d bytes or more", secretBytes[jose.HS256])
	}
	return keys, nil
}

// publicKey reports false for a key that cannot verify, or not by the algorithm that is stated for it.
func publicKey(material any, stated jose.SignatureAlgorithm) (key, bool) {
	k := key{material: material}
	switch public := material.(type) {
	case *rsa.PublicKey:
		k.algorithm = jose.RS256
		if slices.Contains(rsaAlgorithms, stated) {
			k.algorithm = stated
		}
	case *ecdsa.PublicKey:
		k.algorithm = curveAlgorithms[public.Params().Name]
	case ed25519.PublicKey:
		k.algorithm = jose.EdDSA
	}
	return k, k.algorithm != "" && (stated == "" || stated == k.algorithm)
}

// fileKeys reads the keys of a PEM file, and passes over the blocks that it cannot use.
// Its errors leave out the path, which by mistake may be a secret from the environment.
func fileKeys(path string) (keys []key, _ error) {
	data, err := os.ReadFile(path) //nolint:gosec // the config names it
	if err != nil {
		return nil, fmt.Errorf("%w: name a PEM file, or for HS256 write secret", errors.Unwrap(err))
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if k, usable := publicKey(materialOf(block), ""); usable {
			keys = append(keys, k)
		}
	}
	if keys == nil {
		return nil, errNoPublicKey
	}
	return keys, nil
}

// materialOf is nil for a block that holds no public key.
func materialOf(block *pem.Block) any {
	if public, err := x509.ParsePKIXPublicKey(block.Bytes); err == nil {
		return public
	}
	if public, err := x509.ParsePKCS1PublicKey(block.Bytes); err == nil {
		return public
	}
	if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
		return certificate.PublicKey
	}
	return nil
}

// parseKeySet reads a JSON Web Key Set key by key, since go-jose refuses a whole set for one that it does not know.
func parseKeySet(data []byte) (*keySet, error) {
	var document struct{ Keys []json.RawMessage }
	if json.Unmarshal(data, &document) != nil || document.Keys == nil {
		return nil, errors.New(`the answer is not a JSON object with "keys"`)
	}
	set := new(keySet)
	for _, raw := range document.Keys {
		var published jose.JSONWebKey
		if published.UnmarshalJSON(raw) != nil || published.Use != "" && published.Use != "sig" {
			continue
		}
		if k, usable := publicKey(published.Key, jose.SignatureAlgorithm(published.Algorithm)); usable {
			k.id = published.KeyID
			set.keys = append(set.keys, k)
		}
	}
	return set, nil
}

// hasSigned reports whether one of the keys has made a token's signature.
func (s *keySet) hasSigned(signed *jose.JSONWebSignature) bool {
	header := signed.Signatures[0].Header
	return slices.ContainsFunc(s.keys, func(k key) bool {
		isAnother := k.id != "" && header.KeyID != "" && k.id != header.KeyID
		if isAnother || string(k.algorithm) != header.Algorithm {
			return false
		}
		_, err := signed.Verify(k.material)
		return err == nil
	})
}

func (s *keySet) has(id string) bool {
	return slices.ContainsFunc(s.keys, func(k key) bool { return k.id == id })
}
