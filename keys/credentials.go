package keys

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
)

// Credentials says which parts of a request tell the backend who is asking.
type Credentials struct {
	// Headers adds to the built-in names, in lower case.
	Headers Globs
	// IgnoredCookies are not credentials.
	IgnoredCookies Globs
	// TokenCookie holds a JWT. It is a credential even if IgnoredCookies match it.
	TokenCookie string
	// Covered are the headers that a param or vary names, in canonical case. An
	// identity header among them tells responses apart already, and is no credential.
	Covered []string
}

// kindOf classifies a header, named in canonical case, by the built-in lists and the credentials lines.
func (c *Credentials) kindOf(name string) headerKind {
	if c.Headers.matchName(name) {
		return secretHeader
	}
	return kindOf(name)
}

// IsHeader reports whether a header, named in canonical case, is a credential.
func (c *Credentials) IsHeader(name string) bool {
	kind := c.kindOf(name)
	return kind == secretHeader || kind == identityHeader && !c.isCovered(name)
}

func (c *Credentials) isSecret(name string) bool { return c.kindOf(name) == secretHeader }

func (c *Credentials) isCovered(name string) bool { return slices.Contains(c.Covered, name) }

func (c *Credentials) isCookie(name string) bool {
	return !c.IgnoredCookies.Match(name) || name != "" && name == c.TokenCookie
}

// Holds reports whether a source reads the text of a credential that must stay secret.
func (c *Credentials) Holds(s Source) bool {
	return s.kind == FromHeader && c.isSecret(s.name) || s.kind == FromCookie && c.isCookie(s.name)
}

// In reports whether the request carries any credential.
func (c *Credentials) In(r *Request) bool {
	for name := range r.HTTP.Header {
		if name != "Cookie" && c.IsHeader(name) {
			return true
		}
	}
	for name := range cookies(r.HTTP.Header) {
		if c.isCookie(name) {
			return true
		}
	}
	return r.KnownToCaddy()
}

// KnownToCaddy reports whether the request has a client certificate, or a user whom Caddy has authenticated.
func (r *Request) KnownToCaddy() bool {
	return clientCertificate(r.HTTP) != nil || authenticatedUser(r) != ""
}

// Digest is a name for the request's whole set of credentials that gives none of them away.
func (c *Credentials) Digest(r *Request) string {
	sum := sha256.Sum256(c.appendTo(nil, r))
	return hex.EncodeToString(sum[:])
}

// Narrow adds to a variant the request's headers that may say for whom it is made, if it has any.
func (c *Credentials) Narrow(v Variant, header http.Header) Variant {
	var identities []string
	for name, lines := range header {
		if c.maySayForWhom(name) {
			identities = append(identities, name+":"+strings.Join(lines, "\n"))
		}
	}
	if identities == nil {
		return v
	}
	slices.Sort(identities)
	return v.With(identities...)
}

// maySayForWhom is true of an identity header. It is also true of one that is a secret only by its ending,
// since X-Tenant-Key may well name a tenant.
func (c *Credentials) maySayForWhom(name string) bool {
	if !c.IsHeader(name) || c.isCovered(name) || c.Headers.matchName(name) {
		return false
	}
	var space nameSpace
	lower := space.lower(name)
	return !c.isSecret(name) || endsInKey(lower) && !containsAny(lower, secretWords)
}

func (c *Credentials) appendTo(dst fields, r *Request) fields {
	var headerSpace, cookieSpace [8]pair
	headers := headerSpace[:0]
	jar := cookieSpace[:0]
	for name, lines := range r.HTTP.Header {
		if name != "Cookie" && c.IsHeader(name) {
			for _, line := range lines {
				headers = append(headers, pair{name, line})
			}
		}
	}
	for name, value := range cookies(r.HTTP.Header) {
		if c.isCookie(name) {
			jar = append(jar, pair{name, value})
		}
	}
	return dst.pairs(headers).pairs(jar).text(string(clientCertificate(r.HTTP))).text(authenticatedUser(r))
}

func clientCertificate(r *http.Request) []byte {
	if r.TLS == nil || len(r.TLS.PeerCertificates) == 0 {
		return nil
	}
	return r.TLS.PeerCertificates[0].Raw
}

func authenticatedUser(r *Request) string {
	id, _ := r.Replacer.GetString("http.auth.user.id")
	return id
}
