package jwt

import (
	"slices"
	"strconv"
	"time"

	"github.com/go-jose/go-jose/v4"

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
	// Purpose is a digest of what a Valid token is for.
	Purpose keys.Variant

	fault *fault // nil unless it is bad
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
	by      *keySet
	claims  *keys.Document
	purpose keys.Variant
	// fault is set if the token is never valid. Otherwise it is from notBefore until expires, in seconds since 1970.
	fault              *fault
	notBefore, expires float64
}

func (v *verified) at(now time.Time) Token {
	unfit := Token{State: Unfit, Claims: v.claims}
	switch seconds := float64(now.UnixMilli()) / 1000; {
	case v.fault != nil:
		unfit.fault = v.fault
	case seconds < v.notBefore:
		unfit.fault = early
	case seconds >= v.expires:
		unfit.fault = expired
	default:
		return Token{State: Valid, Claims: v.claims, Purpose: v.purpose}
	}
	return unfit
}

// readClaims applies RFC 7519 section 4.1, with no leeway. It is nil for a payload that is no JSON object.
func readClaims(signed *jose.JSONWebSignature, issuer, audience string) *verified {
	claims := keys.JSONDocument(signed.UnsafePayloadWithoutVerification())
	if !claims.IsObject() {
		return nil
	}
	isAudience := func(v keys.Value) bool { return v.Text == audience }
	notBefore, hasStart := dateOf(claims.Member("nbf"))
	expires, hasEnd := dateOf(claims.Member("exp"))
	token := &verified{claims: claims, purpose: purposeOf(signed, claims), notBefore: notBefore, expires: expires}
	switch {
	case issuer != "" && claims.Member("iss").Text != issuer:
		token.fault = wrongClaim(checkIssuer, "iss", claims.Member("iss"), issuer)
	case audience != "" && !slices.ContainsFunc(claims.Member("aud").Elements(), isAudience):
		token.fault = wrongClaim(checkAudience, "aud", claims.Member("aud"), audience)
	case !hasEnd, !hasStart && claims.Member("nbf").State != keys.Missing:
		token.fault = undated
	}
	return token
}

// purposeClaims say what a token is for. A backend may refuse a token by them, or show it less, so tokens that
// differ in one share no entry, whatever other claims they have in common.
var purposeClaims = []string{
	"iss", "aud", "scope", "scp", "typ", "token_type", "token_use", "role", "roles", "permissions",
}

// purposeOf also counts the typ in the token's header, by which RFC 9068 tells an access token from an ID token.
func purposeOf(signed *jose.JSONWebSignature, claims *keys.Document) keys.Variant {
	kind, _ := signed.Signatures[0].Header.ExtraHeaders[jose.HeaderType].(string)
	texts := []string{"purpose", kind}
	for _, name := range purposeClaims {
		claim := claims.Member(name)
		if claim.State == keys.Ambiguous { // the token has it twice, and backends differ on which one counts
			claim.JSON = string(signed.UnsafePayloadWithoutVerification())
		}
		texts = append(texts, claim.JSON)
	}
	return keys.Variant{}.With(texts...)
}

func dateOf(claim keys.Value) (seconds float64, isNumber bool) {
	seconds, err := strconv.ParseFloat(claim.JSON, 64)
	return seconds, err == nil
}
