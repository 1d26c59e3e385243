package jwt

import (
	"slices"
	"strconv"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// State is what a request's token is worth.
type State uint8

// The states.
const (
	// Absent is a request without a token.
	Absent State = iota
	// Valid tokens vouch for their claims.
	Valid
	// Unfit tokens are well signed, but not for this moment, issuer or audience.
	Unfit
	// Forged tokens are malformed, or signed by none of the keys.
	Forged
	// Unchecked tokens may be valid: their key is not known yet, or the request has several.
	Unchecked
)

// Token is the verdict on one request's token.
type Token struct {
	State State
	// Claims are nil unless it is Valid or Unfit.
	Claims *keys.Document
}

// IsBad reports whether there is a token, and it is not valid.
func (t Token) IsBad() bool { return t.State != Absent && t.State != Valid }

// Vouched is what names an entry or a gate's yes. A bad token's claims are unknown
// rather than missing, so that no default or optional part stands in for them.
func (t Token) Vouched() *keys.Document {
	if t.IsBad() {
		return keys.UnknownDocument()
	}
	return t.Claims
}

// Signed is what the rules of a write read, which the backend may take from a token that we find unfit.
func (t Token) Signed() *keys.Document {
	if t.State == Unchecked {
		return keys.UnknownDocument()
	}
	return t.Claims
}

// verified is a well-signed token.
type verified struct {
	by     *keySet
	claims *keys.Document
	// It is valid from notBefore until expires, in seconds since 1970. Both are 0 if it never is.
	notBefore, expires float64
}

func (v *verified) at(now time.Time) Token {
	seconds := float64(now.UnixMilli()) / 1000
	if v.notBefore <= seconds && seconds < v.expires {
		return Token{State: Valid, Claims: v.claims}
	}
	return Token{State: Unfit, Claims: v.claims}
}

// readClaims applies RFC 7519 section 4.1, with no leeway. It is nil for a payload that is no JSON object.
func readClaims(payload []byte, issuer, audience string) *verified {
	claims := keys.JSONDocument(payload)
	if !claims.IsObject() {
		return nil
	}
	isAudience := func(v keys.Value) bool { return v.Text == audience }
	notBefore, hasStart := dateOf(claims.Member("nbf"))
	expires, hasEnd := dateOf(claims.Member("exp"))
	switch {
	case !hasEnd,
		!hasStart && claims.Member("nbf").State != keys.Missing,
		issuer != "" && claims.Member("iss").Text != issuer,
		audience != "" && !slices.ContainsFunc(claims.Member("aud").Elements(), isAudience):
		return &verified{claims: claims}
	}
	return &verified{claims: claims, notBefore: notBefore, expires: expires}
}

func dateOf(claim keys.Value) (seconds float64, isNumber bool) {
	seconds, err := strconv.ParseFloat(claim.JSON, 64)
	return seconds, err == nil
}
