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
}

var credentialWords = []string{"auth", "token", "session", "jwt", "api-key", "api_key", "apikey"}

// IsHeader reports whether a header, named in canonical case, is a credential.
func (c *Credentials) IsHeader(name string) bool {
	if len(c.Headers) > 0 && c.Headers.Match(strings.ToLower(name)) {
		return true
	}
	switch name {
	case "Cookie":
		return true
	case "Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "Connection", "Content-Length",
		"Content-Type", "If-None-Match", "Origin", "Referer", "Sec-Fetch-Dest", "Sec-Fetch-Mode", "Sec-Fetch-Site",
		"User-Agent", "X-Forwarded-For":
		return false // common enough to spare them the search below
	case "Sec-Fetch-User":
		return false // says only that a person clicked
	}
	lower := strings.ToLower(name)
	return strings.HasSuffix(lower, "-user") ||
		slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(lower, word) })
}

// Holds reports whether a source reads a credential's own text.
func (c *Credentials) Holds(s Source) bool {
	return s.kind == FromHeader && c.IsHeader(s.name) || s.kind == FromCookie && !c.IgnoredCookies.Match(s.name)
}

// In reports whether the request carries any credential.
func (c *Credentials) In(r *Request) bool {
	for name := range r.HTTP.Header {
		if name != "Cookie" && c.IsHeader(name) {
			return true
		}
	}
	for name := range cookies(r.HTTP.Header) {
		if !c.IgnoredCookies.Match(name) {
			return true
		}
	}
	return clientCertificate(r.HTTP) != nil || authenticatedUser(r) != ""
}

// Digest is a name for the request's whole set of credentials that gives none of them away.
func (c *Credentials) Digest(r *Request) string {
	sum := sha256.Sum256(c.appendTo(nil, r))
	return hex.EncodeToString(sum[:])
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
		if !c.IgnoredCookies.Match(name) {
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
