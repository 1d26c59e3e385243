package keys

import (
	"net/http"
	"slices"
	"strings"
)

// HasSignedHeader reports whether a request has a signature in its header. Such a signature may cover the headers
// that a fill changes, and holds only for a short time.
func HasSignedHeader(header http.Header) bool {
	return header["Signature"] != nil || slices.ContainsFunc(header["Authorization"], holdsSignature)
}

// holdsSignature finds the parameter in any letter case, as in AWS's Signature= and OAuth 1's oauth_signature=.
func holdsSignature(line string) bool {
	for {
		name, rest, found := strings.Cut(line, "=")
		if !found || endsWithFold(name, "signature") {
			return found
		}
		line = rest
	}
}

// HasSignedQuery reports whether a query holds a signature, as that of a link which runs out does.
func HasSignedQuery(query string) bool {
	for query != "" {
		var p pair
		p, query = nextPair(query)
		if IsSignatureName(p.name) {
			return true
		}
	}
	return false
}

// IsSignatureName reports whether a query name is one under which links carry their signature.
func IsSignatureName(name string) bool {
	return strings.EqualFold(name, "sig") || strings.EqualFold(name, "signature") ||
		endsWithFold(name, "-signature") || endsWithFold(name, "_signature")
}

func endsWithFold(text, ending string) bool {
	return len(text) >= len(ending) && strings.EqualFold(text[len(text)-len(ending):], ending)
}
