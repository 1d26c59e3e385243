package keys

import (
	"slices"
	"strings"
)

// FromLogin is the documents that say who is asking, and that a client cannot write.
const FromLogin = FromSession | FromJWT

// VouchedFor reports whether the value comes from a login, so that a client cannot choose it.
func (s Source) VouchedFor() bool {
	return s.kind&FromLogin != 0 || s.kind == FromCaddy && strings.HasPrefix(s.name, "http.auth.")
}

// NamesTheUser also holds for a client's certificate, which the server may not have verified.
func (s Source) NamesTheUser() bool {
	return s.VouchedFor() || s.kind == FromCaddy && strings.HasPrefix(s.name, "http.request.tls.client.")
}

// InURL reports whether a request's host, path or query gives the value. Its scheme and port do not count.
func (s Source) InURL() bool {
	if s.kind != FromCaddy {
		return s.kind&(FromParam|FromQuery) != 0
	}
	word, _, _ := strings.Cut(strings.TrimPrefix(s.name, "http.request."), ".")
	return slices.Contains([]string{"host", "hostport", "uri", "orig_uri"}, word)
}
