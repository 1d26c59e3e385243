package jwt

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/go-jose/go-jose/v4"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/memcache"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	scheme        = "Bearer "
	maxTokenBytes = 32 << 10
	// rememberedBytes bounds the well-signed tokens that are kept. No other is.
	rememberedBytes = 64 << 20
	tokenOverhead   = 320
)

// Verifier is a compiled Config.
type Verifier struct {
	// Config has its Header in canonical case, and once it is open no placeholder in Issuer, Audience or JWKS.
	Config

	fixed  *keySet
	remote *remote // in its place, for jwks
	known  memcache.Cache[string, *verified]
}

// Open reads the environment and the key files. It fetches nothing yet. Close undoes it.
func (v *Verifier) Open(t *telemetry.Telemetry) (err error) {
	for _, text := range []*string{&v.JWKS, &v.Issuer, &v.Audience} {
		if *text, err = conf.FromEnvironment(*text); err != nil {
			return fmt.Errorf("jwt: %w", err)
		}
	}
	v.known = memcache.ByName(rememberedBytes, weigh)
	if v.JWKS == "" {
		v.fixed, err = v.fixedKeys()
		return err
	}
	u, err := keySetURL(v.JWKS)
	if err != nil {
		return fmt.Errorf("jwt jwks: %w", err)
	}
	shared, _, err := remotes.LoadOrNew(v.JWKS, func() (caddy.Destructor, error) { return newRemote(u, t), nil })
	v.remote, _ = shared.(*remote)
	return err
}

// weigh counts the token, and as much again for its claims.
func weigh(token string, _ *verified) uint32 {
	return uint32(2*len(token) + tokenOverhead) //nolint:gosec // within maxTokenBytes
}

func (v *Verifier) fixedKeys() (*keySet, error) {
	set := new(keySet)
	for _, text := range v.Secrets {
		secret, unset := conf.FromEnvironment(text)
		k, err := secretKey(secret)
		if err = cmp.Or(unset, err); err != nil {
			return nil, fmt.Errorf("jwt secret: %w", err)
		}
		set.keys = append(set.keys, k)
	}
	for _, text := range v.Keys {
		path, unset := conf.FromEnvironment(text)
		found, err := fileKeys(path)
		if err = cmp.Or(unset, err); err != nil {
			return nil, fmt.Errorf("jwt key %s: %w", text, err)
		}
		set.keys = append(set.keys, found...)
	}
	return set, nil
}

// Start begins to follow the issuer's keys, unless the config before does so already.
func (v *Verifier) Start() {
	if v.remote != nil {
		v.remote.start()
	}
}

// Close stops following them, unless another config still does.
func (v *Verifier) Close() error {
	if v.remote == nil {
		return nil
	}
	_, err := remotes.Delete(v.JWKS)
	return err
}

// Verify judges a request's token. It does no I/O, and checks a signature only the first time that it sees it.
func (v *Verifier) Verify(header http.Header, now time.Time) Token {
	text, state := v.find(header)
	if state != Valid {
		return Token{State: state}
	}
	set := v.fixed
	if v.remote != nil {
		set = v.remote.current.Load()
	}
	if token, found := v.known.GetIfPresent(text); found && token.by == set {
		return token.at(now)
	}
	signed, err := jose.ParseSignedCompact(text, allAlgorithms)
	switch {
	case err != nil:
		return Token{State: Forged}
	case set == nil:
		return Token{State: Unchecked}
	case !set.hasSigned(signed):
		return v.unsigned(set, signed.Signatures[0].Header.KeyID)
	}
	token := readClaims(signed.UnsafePayloadWithoutVerification(), v.Issuer, v.Audience)
	if token == nil {
		return Token{State: Forged}
	}
	token.by = set
	v.known.Set(strings.Clone(text), token) // the text is part of a longer header
	return token.at(now)
}

// unsigned judges a token that none of the keys has signed. The issuer may have a new one.
func (v *Verifier) unsigned(set *keySet, keyID string) Token {
	if v.remote == nil || keyID != "" && set.has(keyID) {
		return Token{State: Forged}
	}
	v.remote.askAgain()
	if keyID == "" && set.keys != nil { // no id says that its key is another
		return Token{State: Forged}
	}
	return Token{State: Unchecked}
}

// find returns the token's text, with Valid if it is worth checking.
func (v *Verifier) find(header http.Header) (string, State) {
	var value keys.Value
	switch lines := header[v.Header]; {
	case v.Cookie != "":
		value = keys.Cookie(header, v.Cookie)
		value.Text = strings.Trim(value.Text, `"`)
	case len(lines) > 1:
		return "", Unchecked
	case len(lines) == 1:
		value = keys.Text(lines[0])
	}
	text := value.Text
	switch {
	case value.State == keys.Missing:
		return "", Absent
	case value.State != keys.Present || len(text) > maxTokenBytes:
		return "", Unchecked
	case len(text) > len(scheme) && strings.EqualFold(text[:len(scheme)], scheme):
		text = strings.TrimLeft(text[len(scheme):], " ")
	}
	return text, Valid
}

// Assume is Verify for a Verifier that is not open. What needs the environment, the
// issuer's server or a file that is not here is taken to pass.
func (v *Verifier) Assume(header http.Header, now time.Time) Token {
	text, state := v.find(header)
	if state != Valid {
		return Token{State: state}
	}
	signed, err := jose.ParseSignedCompact(text, allAlgorithms)
	if err != nil {
		return Token{State: Forged}
	}
	if v.JWKS == "" && !slices.ContainsFunc(slices.Concat(v.Secrets, v.Keys), conf.UsesEnvironment) {
		if set, err := v.fixedKeys(); err == nil && !set.hasSigned(signed) {
			return Token{State: Forged}
		}
	}
	token := readClaims(signed.UnsafePayloadWithoutVerification(), ifLiteral(v.Issuer), ifLiteral(v.Audience))
	if token == nil {
		return Token{State: Forged}
	}
	return token.at(now)
}

func ifLiteral(text string) string {
	if conf.UsesEnvironment(text) {
		return ""
	}
	return text
}
