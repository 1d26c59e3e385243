package keys

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// credentialsPrefix starts the key of a set of credentials. No template can spell its brackets.
const credentialsPrefix = "[credentials]"

// CredentialsKey is the key by which all private entries of one set of credentials are purged. It takes their Digest.
func CredentialsKey(digest string) string { return credentialsPrefix + digest[:2*len(Variant{})] }

// IsCredentialsKey reports whether a name begins as a CredentialsKey does.
func IsCredentialsKey(name string) bool { return strings.HasPrefix(name, credentialsPrefix) }

// ReplacesCookie reports whether a response clears, or gives another value to, a cookie that
// its request sent as a credential. sent is the request's Cookie lines.
func (c *Credentials) ReplacesCookie(sent []string, response http.Header, now time.Time) bool {
	for _, line := range response["Set-Cookie"] {
		pair, attributes, _ := strings.Cut(line, ";")
		name, value := cutCookie(pair)
		if !c.isCookie(name) {
			continue
		}
		for sentName, sentValue := range cookies(http.Header{"Cookie": sent}) {
			if sentName == name && (sentValue != value || hasExpired(attributes, now)) {
				return true
			}
		}
	}
	return false
}

// ClearsCookie reports whether a response empties any cookie, or lets it expire.
func ClearsCookie(response http.Header, now time.Time) bool {
	return slices.ContainsFunc(response["Set-Cookie"], func(line string) bool {
		pair, attributes, _ := strings.Cut(line, ";")
		_, value := cutCookie(pair)
		return value == "" || value == `""` || hasExpired(attributes, now)
	})
}

// hasExpired reads the attributes of a Set-Cookie. Max-Age outranks Expires (RFC 6265 section 5.3).
func hasExpired(attributes string, now time.Time) bool {
	// net/http refuses names and values that browsers take, so it gets a plain pair.
	cookie, err := http.ParseSetCookie("name=value;" + attributes)
	if err != nil {
		return false
	}
	if cookie.MaxAge != 0 {
		return cookie.MaxAge < 0
	}
	return !cookie.Expires.IsZero() && !cookie.Expires.After(now)
}
