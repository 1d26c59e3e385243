package policy

import (
	"net/http"
	"slices"
	"strings"
)

// NotModified evaluates a GET's or HEAD's preconditions against a stored
// response (RFC 9111 section 4.3.2). modified is its Last-Modified, or else its
// Date; etags are the tags of its encodings.
func NotModified(request http.Header, modified []string, etags ...string) bool {
	if lines := request["If-None-Match"]; lines != nil { // it outranks the date: RFC 9110 section 13.2.2
		return slices.ContainsFunc(splitList(strings.Join(lines, ",")), func(asked string) bool {
			isAsked := func(etag string) bool { return weaklyEqual(asked, etag) }
			return asked == "*" || slices.ContainsFunc(etags, isAsked)
		})
	}
	since, asked := parseDate(request["If-Modified-Since"])
	changed, known := parseDate(modified)
	return asked && known && !changed.After(since)
}

// weaklyEqual is the weak comparison of RFC 9110 section 8.8.3.2.
func weaklyEqual(a, b string) bool {
	return a != "" && strings.TrimPrefix(a, "W/") == strings.TrimPrefix(b, "W/")
}

// Confirms reports whether a 304 is about the stored response with a tag (RFC 9111 section 4.3.4).
func Confirms(notModified http.Header, etag string) bool {
	named := notModified.Get("Etag")
	return named == "" || weaklyEqual(named, etag)
}

// Supersedes reports whether a final status shows that a stored response is out
// of date (RFC 9111 section 4.3.3). Other errors are about the request or the moment.
func Supersedes(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusGone,
		http.StatusUnavailableForLegalReasons:
		return true
	}
	return Storable(status) && status < http.StatusBadRequest
}

var aboutTheBytes = []string{"Content-Length", "Content-Encoding", "Content-Range", "Content-Md5", "Content-Digest"}

// Freshened is a stored header after a 304 (RFC 9111 sections 3.2 and 4.3.4).
// Fields that describe the stored bytes keep their value.
func Freshened(stored, notModified http.Header) http.Header {
	header := stored.Clone()
	header.Del("Date") // a 304 without one must not look as old as the entry
	for name, values := range notModified {
		if !slices.Contains(aboutTheBytes, name) {
			header[name] = values
		}
	}
	return header
}

var hopByHop = []string{
	"Connection", "Keep-Alive", "Te", "Transfer-Encoding", "Upgrade",
	"Proxy-Connection", "Proxy-Authenticate", "Proxy-Authentication-Info", "Proxy-Authorization",
}

// HopByHop reports whether a field is about one connection, and so is never stored (RFC 9111 section 3.1).
func HopByHop(name string, header http.Header) bool {
	if slices.Contains(hopByHop, name) {
		return true
	}
	options := splitList(strings.Join(header["Connection"], ","))
	return slices.ContainsFunc(options, func(option string) bool { return strings.EqualFold(option, name) })
}
