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
	tokenOverhead   = 352
)

// Verifier is a compiled Config.
type Verifier struct {
	// Config has its Header in canonical case, and once it is open no placeholder in Issuer, Audience or JWKS.
	Config

	fixed  *keySet
	remote *remote // in its place, for jwks
	known  memcache.Cache[string, *verified]

	telemetry *telemetry.Telemetry
	refusals  refusals
}

// Open reads the environment and the key files. It fetches nothing yet. Close undoes it.
func (v *Verifier) Open(t *telemetry.Telemetry) (err error) {
	for _, text := range []*string{&v.JWKS, &v.Issuer, &v.Audience} {
		if *text, err = conf.FromEnvironment(*text); err != nil {
			return fmt.Errorf("jwt: %w", err)
		}
	}
	v.telemetry = t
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
		found, err := secretKeys(secret)
		if err = cmp.Or(unset, err); err != nil {
			return nil, fmt.Errorf("jwt secret: %w", err)
		}
		set.keys = append(set.keys, found...)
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
	token := v.judge(header, now)
	if token.fault != nil {
		v.refusals.note(token.fault, v.telemetry.Log())
	}
	return token
}

func (v *Verifier) judge(header http.Header, now time.Time) Token {
	text, verdict := v.find(header)
	if text == "" {
		return verdict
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
		return Token{State: Forged, fault: malformed}
	case set == nil:
		return Token{State: Unchecked, fault: noKey}
	case !set.hasSigned(signed):
		return v.unsigned(set, &signed.Signatures[0].Header)
	}
	token := readClaims(signed, v.Issuer, v.Audience)
	if token == nil {
		return Token{State: Forged, fault: malformed}
	}
	token.by = set
	v.known.Set(strings.Clone(text), token) // the text is part of a longer header
	return token.at(now)
}

// unsigned judges a token that none of the keys has signed. The issuer may have a new one.
func (v *Verifier) unsigned(set *keySet, header *jose.Header) Token {
	forged := Token{State: Forged, fault: badSignature(header.Algorithm)}
	if v.remote == nil || header.KeyID != "" && set.has(header.KeyID) {
		return forged
	}
	v.remote.askAgain()
	if header.KeyID == "" && set.keys != nil { // no id says that its key is another
		return forged
	}
	return Token{State: Unchecked, fault: noKey}
}

// find returns the token's text if it is worth checking, and otherwise the verdict on the request.
func (v *Verifier) find(header http.Header) (string, Token) {
	var value keys.Value
	switch lines := header[v.Header]; {
	case v.Cookie != "":
		value = keys.Cookie(header, v.Cookie)
		value.Text = strings.Trim(value.Text, `"`)
	case len(lines) > 1:
		return "", Token{State: Unchecked, fault: several}
	case len(lines) == 1:
		value = keys.Text(lines[0])
	}
	text := value.Text
	switch {
	case value.State == keys.Missing:
		return "", Token{State: Absent}
	case value.State != keys.Present || len(text) > maxTokenBytes:
		return "", Token{State: Unchecked, fault: several}
	case len(text) > len(scheme) && strings.EqualFold(text[:len(scheme)], scheme):
		text = strings.TrimLeft(text[len(scheme):], " ")
	}
	return text, Token{State: Forged, fault: malformed} // the verdict on an empty one
}

// Assume is Verify for a Verifier that is not open. What needs the environment, the
// issuer's server or a file that is not here is taken to pass.
func (v *Verifier) Assume(header http.Header, now time.Time) Token {
	text, verdict := v.find(header)
	if text == "" {
		return verdict
	}
	signed, err := jose.ParseSignedCompact(text, allAlgorithms)
	if err != nil {
		return Token{State: Forged, fault: malformed}
	}
	if v.JWKS == "" && !slices.ContainsFunc(slices.Concat(v.Secrets, v.Keys), conf.UsesEnvironment) {
		if set, err := v.fixedKeys(); err == nil && !set.hasSigned(signed) {
			return Token{State: Forged, fault: badSignature(signed.Signatures[0].Header.Algorithm)}
		}
	}
	token := readClaims(signed, ifLiteral(v.Issuer), ifLiteral(v.Audience))
	if token == nil {
		return Token{State: Forged, fault: malformed}
	}
	return token.at(now)
}

func ifLiteral(text string) string {
	if conf.UsesEnvironment(text) {
		return ""
	}
	return text
}
