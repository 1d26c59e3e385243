package keys

import (
	"net/url"
	"path"
	"strings"
)

// Exact matches a canonical URL to the letter, and appends its params' values to into.
func (p *Pattern) Exact(u *url.URL, into []string) ([]string, bool) {
	if !Canonical(u) || !p.tail && strings.HasSuffix(u.Path, "/") != p.slash {
		return nil, false
	}
	return p.match(u.Path, into, func(a, b string) bool { return a == b })
}

// Generous matches a URL in each way that some backend might read it: in any
// letter case, with or without a final slash, cleaned and decoded.
func (p *Pattern) Generous(u *url.URL) ([]string, bool) {
	if values, ok := p.match(path.Clean("/"+u.Path), nil, strings.EqualFold); ok || Canonical(u) {
		return values, ok
	}
	// Many routers split the path before they decode it, and some never clean it.
	for _, raw := range []string{path.Clean("/" + u.EscapedPath()), u.EscapedPath()} {
		values, ok := p.match(raw, nil, func(word, literal string) bool {
			return strings.EqualFold(unescapePath(word), literal)
		})
		if ok {
			for i := range values {
				values[i] = unescapePath(values[i])
			}
			return values, true
		}
	}
	return nil, false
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
func Canonical(u *url.URL) bool {
	if strings.Contains(u.RawPath, "%2F") || strings.Contains(u.RawPath, "%2f") || !strings.HasPrefix(u.Path, "/") {
		return false
	}
	for rest := u.Path[1:]; rest != ""; {
		var word string
		word, rest, _ = strings.Cut(rest, "/")
		if word == "" || word == "." || word == ".." {
			return false
		}
	}
	return true
}
