package keys

import (
	"cmp"
	"iter"
	"net/http"
	"strings"
)

// Carriers yields each text of a request in which a client may send a token, with where it stands: the cookies
// that are not ignored, the query's values as they were sent, and the headers that may matter to the backend.
// A cookie or a query pair without a value yields its name.
func (c *Credentials) Carriers(r *http.Request) iter.Seq2[Source, string] {
	return func(yield func(Source, string) bool) {
		for name, lines := range r.Header {
			kind := c.kindOf(name)
			if name == "Cookie" || kind == neutralHeader || kind == ruledHeader {
				continue
			}
			for _, line := range lines {
				if !yield(Source{kind: FromHeader, name: name}, line) {
					return
				}
			}
		}
		for name, value := range cookies(r.Header) {
			if c.isCookie(name) && !yield(Source{kind: FromCookie, name: name}, cmp.Or(value, name)) {
				return
			}
		}
		for pair := range strings.SplitSeq(r.URL.RawQuery, "&") {
			name, value, _ := strings.Cut(pair, "=")
			if pair != "" && !yield(Source{kind: FromQuery, name: name}, cmp.Or(value, name)) {
				return
			}
		}
	}
}

// jwtStart is how the JSON of a JWT's header begins in base64.
const jwtStart = "eyJ"

// SocketHasToken reports whether the request for a WebSocket has a token in its query or among its subprotocols.
// Browsers send it there, since they cannot give a socket a header.
func SocketHasToken(r *http.Request) bool {
	for query := r.URL.RawQuery; query != ""; {
		var p pair
		p, query = nextPair(query)
		if name := strings.ToLower(p.name); namesASecret(name) || name == "key" || name == "ticket" {
			return true
		}
	}
	protocols := strings.Join(r.Header["Sec-Websocket-Protocol"], ",")
	lower := strings.ToLower(protocols)
	return strings.Contains(r.URL.RawQuery+protocols, jwtStart) ||
		strings.Contains(lower, "bearer") || containsAny(lower, secretWords)
}

// Includes reports whether a source reads one of the credentials.
func (c *Credentials) Includes(s Source) bool {
	return s.kind == FromHeader && c.IsHeader(s.name) || s.kind == FromCookie && c.isCookie(s.name)
}

// Sent reports whether a request holds a value, and whether it does so in a part that counts in its variant.
// A scheme such as Bearer before the value makes no difference.
func (c *Coverage) Sent(r *http.Request, value string) (sent, inVariant bool) {
	for source, text := range c.Credentials.Carriers(r) {
		_, afterScheme, _ := strings.Cut(text, " ")
		if text == value || afterScheme == value {
			sent = true
			inVariant = inVariant || c.counts(source)
		}
	}
	return sent, inVariant
}

func (c *Coverage) counts(s Source) bool {
	switch {
	case s.kind == FromQuery:
		named, _ := nextPair(s.name)
		return !c.IgnoreQuery.Match(named.name)
	case c.Private && c.Credentials.Includes(s):
		return true
	}
	return s.kind == FromHeader && (c.Credentials.isCovered(s.name) || c.CountsUnknown(s.name))
}
