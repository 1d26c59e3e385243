package keys

import (
	"net/url"
	"path"
	"slices"
	"strings"
)

// Exact matches a URL to the letter, and appends its params' values to into.
// The URL must be canonical, but for encoded slashes in :name segments.
func (p *Pattern) Exact(u *url.URL, into []string) ([]string, bool) {
	if hasEncodedSlash(u) {
		return p.exactEncoded(u, into)
	}
	if !Canonical(u) || !p.endsLike(u.Path) {
		return nil, false
	}
	return p.match(u.Path, into, func(word, literal string) bool { return word == literal })
}

// exactEncoded splits the path before it decodes it, as a backend does whose ids hold slashes.
func (p *Pattern) exactEncoded(u *url.URL, into []string) ([]string, bool) {
	sent := u.EscapedPath()
	// If the two differ, the proxy sends the slashes decoded.
	if sent != u.RawPath || !plainSegments(sent) || hasDotSegment(u.Path) || !p.endsLike(sent) {
		return nil, false
	}
	rest := trimSlashes(sent)
	for range p.segments {
		_, rest, _ = strings.Cut(rest, "/")
	}
	if strings.Contains(unescapePath(strings.ReplaceAll(rest, "/", "")), "/") {
		return nil, false
	}
	return p.matchEncoded(sent, into, func(word, literal string) bool { return word == literal })
}

func (p *Pattern) endsLike(path string) bool {
	return p.tail || strings.HasSuffix(path, "/") == p.slash
}

// Generous matches a URL in each way that some backend might read it: in any
// letter case, with or without a final slash, cleaned and decoded. It returns
// the values of the first reading that matches.
func (p *Pattern) Generous(u *url.URL) ([]string, bool) {
	if Canonical(u) {
		return p.match(u.Path, nil, strings.EqualFold)
	}
	readings := p.Readings(u)
	if readings == nil {
		return nil, false
	}
	return readings[0], true
}

// Readings lists the params' values in each reading of a URL that matches generously.
// Under /r/:id/*, the id of /r/a%2Fb is a to one backend and a/b to another.
func (p *Pattern) Readings(u *url.URL) (readings [][]string) {
	if values, ok := p.match(path.Clean("/"+u.Path), nil, strings.EqualFold); ok {
		readings = append(readings, values)
	}
	if Canonical(u) {
		return readings
	}
	// Many routers split the path before they decode it, and some never clean it.
	for _, encoded := range []string{path.Clean("/" + u.EscapedPath()), u.EscapedPath()} {
		values, ok := p.matchEncoded(encoded, nil, strings.EqualFold)
		isKnown := func(known []string) bool { return slices.Equal(known, values) }
		if ok && !slices.ContainsFunc(readings, isKnown) {
			readings = append(readings, values)
		}
	}
	return readings
}

// matchEncoded is match for a path that is not decoded yet.
func (p *Pattern) matchEncoded(path string, into []string, same func(word, literal string) bool) ([]string, bool) {
	values, ok := p.match(path, into, func(word, literal string) bool { return same(unescapePath(word), literal) })
	for i := len(into); i < len(values); i++ {
		values[i] = unescapePath(values[i])
	}
	return values, ok
}

func (p *Pattern) match(path string, values []string, same func(word, literal string) bool) ([]string, bool) {
	rest := trimSlashes(path)
	for _, s := range p.segments {
		var word string
		word, rest, _ = strings.Cut(rest, "/")
		switch {
		case word == "" || s.literal != "" && !same(word, s.literal):
			return nil, false
		case s.literal == "":
			values = append(values, word)
		}
	}
	if p.namedTail {
		values = append(values, rest)
	}
	return values, p.tail || rest == ""
}

func trimSlashes(path string) string {
	return strings.TrimSuffix(strings.TrimPrefix(path, "/"), "/")
}

func unescapePath(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// Canonical reports whether every backend splits the path as we do.
func Canonical(u *url.URL) bool { return !hasEncodedSlash(u) && plainSegments(u.Path) }

func hasEncodedSlash(u *url.URL) bool {
	return strings.Contains(u.RawPath, "%2F") || strings.Contains(u.RawPath, "%2f")
}

// plainSegments reports whether a path starts with a slash, and has no empty or dot segment.
func plainSegments(path string) bool {
	return strings.HasPrefix(path, "/") && !strings.Contains(path, "//") && !hasDotSegment(path)
}

func hasDotSegment(path string) bool {
	if !strings.Contains(path, "/.") {
		return false
	}
	for word := range strings.SplitSeq(path, "/") {
		if word == "." || word == ".." {
			return true
		}
	}
	return false
}
