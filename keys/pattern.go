// Package keys turns a request into the two names that the cache knows it by:
// the readable key, which is the unit of purging, and the variant, which is
// the identity of one response. It does no I/O.
package keys

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const maxSegments = 32

var namePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

// Pattern is a path with :name segments and perhaps a final * or *name.
type Pattern struct {
	text      string
	segments  []segment
	names     []string
	tail      bool
	namedTail bool
	slash     bool // it ends in a slash
}

// A segment without a literal is a param.
type segment struct{ literal string }

// ParsePattern reads a pattern such as /users/:id/files/*path.
func ParsePattern(text string) (*Pattern, error) {
	if text == "*" {
		text = "/*"
	}
	if !strings.HasPrefix(text, "/") {
		return nil, fmt.Errorf("path %q must start with a slash, as in /users/:id", text)
	}
	if strings.ContainsAny(text, "?#{}") {
		return nil, fmt.Errorf("path %q may not hold ? # { or }: "+
			"write :name for a path param, and a param line for a query value", text)
	}
	p := &Pattern{text: text, slash: strings.HasSuffix(text, "/")}
	if text == "/" {
		return p, nil
	}
	words := strings.Split(strings.TrimSuffix(text[1:], "/"), "/")
	if len(words) > maxSegments {
		return nil, fmt.Errorf("path %q has more than %d segments: end it in *", text, maxSegments)
	}
	for i, word := range words {
		if err := p.add(word, i == len(words)-1 && !p.slash); err != nil {
			return nil, fmt.Errorf("path %q: %w", text, err)
		}
	}
	return p, nil
}

func (p *Pattern) add(word string, last bool) error {
	switch {
	case strings.HasPrefix(word, ":"):
		p.segments = append(p.segments, segment{})
		return p.addName(word[1:])
	case strings.HasPrefix(word, "*") && last:
		p.tail = true
		p.namedTail = word != "*"
		if p.namedTail {
			return p.addName(word[1:])
		}
		return nil
	case strings.Contains(word, "*"):
		return fmt.Errorf("the * in %q must be the whole last segment, as in /files/* or /files/*name", word)
	}
	literal, err := url.PathUnescape(word)
	if err != nil || literal == "" || literal == "." || literal == ".." || strings.Contains(literal, "/") {
		return fmt.Errorf("segment %q is not canonical: write the path without //, dot segments and stray %% signs",
			word)
	}
	p.segments = append(p.segments, segment{literal})
	return nil
}

func (p *Pattern) addName(name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if slices.Contains(p.names, name) {
		return fmt.Errorf("param %q occurs twice: rename one", name)
	}
	p.names = append(p.names, name)
	return nil
}

func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%q is not a param name: use a letter, then letters, digits, _ or -", name)
	}
	return nil
}

func (p *Pattern) String() string { return p.text }

// Names lists the pattern's params in order.
func (p *Pattern) Names() []string { return p.names }

// HasTail reports whether the pattern ends in * or *name.
func (p *Pattern) HasTail() bool { return p.tail }

// SegmentBefore returns the segment before a param as it is written, or "" for the first segment.
// It reports false if the pattern has no such param.
func (p *Pattern) SegmentBefore(name string) (string, bool) {
	words := strings.Split(p.text, "/")
	i := slices.IndexFunc(words, func(word string) bool { return word == ":"+name || word == "*"+name })
	if i < 0 {
		return "", false
	}
	return words[i-1], true
}

// Twin reports whether two patterns are the same but for a final slash and their params' names.
func (p *Pattern) Twin(other *Pattern) bool {
	return p.tail == other.tail && slices.Equal(p.segments, other.segments)
}

// Overlaps reports whether some path matches both patterns.
func (p *Pattern) Overlaps(other *Pattern) bool {
	short := p
	long := other
	if len(short.segments) > len(long.segments) {
		short, long = long, short
	}
	for i, s := range short.segments {
		facing := long.segments[i]
		if s.literal != "" && facing.literal != "" && !strings.EqualFold(s.literal, facing.literal) {
			return false
		}
	}
	return short.tail || len(short.segments) == len(long.segments)
}

// Covers reports whether each path that matches the other pattern matches this one.
func (p *Pattern) Covers(other *Pattern) bool {
	if len(p.segments) > len(other.segments) || !p.tail && (other.tail || len(p.segments) < len(other.segments)) {
		return false
	}
	for i, s := range p.segments {
		if s.literal != "" && !strings.EqualFold(s.literal, other.segments[i].literal) {
			return false
		}
	}
	return true
}
