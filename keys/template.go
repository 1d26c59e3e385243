package keys

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const (
	maxTemplateBytes = 1024
	maxPlainValue    = 128
)

// Template is a key, group name or URL with placeholders.
type Template struct {
	text  string
	parts []part
}

// A part is a run of pieces; an optional one is left out if a param in it has no value.
type part struct {
	pieces   []piece
	optional bool
}

// A piece is a literal, or if that is empty the index of a param.
type piece struct {
	literal string
	param   int
}

// ParseTemplate reads a key such as log:{limit}[:{query.user}]. Placeholders of
// the allowed kinds that are not yet params are added to params.
//
// No key can hold a brace or a bracket, which leaves those to bookkeeping keys.
func ParseTemplate(text string, params *Params, allowed Kind) (*Template, error) {
	t, err := parseTemplate(text, "{}[]", params, allowed)
	if err == nil && !slices.ContainsFunc(t.parts, func(p part) bool { return !p.optional && len(p.pieces) > 0 }) {
		return nil, fmt.Errorf("template %q could be empty: put some text outside [...]", text)
	}
	return t, err
}

// ParseURL reads a URL template, in which brackets are plain text.
func ParseURL(text string, params *Params, allowed Kind) (*Template, error) {
	return parseTemplate(text, "{}", params, allowed)
}

func parseTemplate(text, syntax string, params *Params, allowed Kind) (*Template, error) {
	if len(text) > maxTemplateBytes {
		return nil, fmt.Errorf("template %.40q... is longer than %d bytes: shorten it", text, maxTemplateBytes)
	}
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return nil, fmt.Errorf("template %q holds a space or control character: remove it", text)
	}
	t := &Template{text: text, parts: []part{{}}}
	for rest := text; rest != ""; {
		var err error
		rest, err = t.readPiece(rest, syntax, params, allowed)
		if err != nil {
			return nil, fmt.Errorf("template %q: %w", text, err)
		}
	}
	if t.parts[len(t.parts)-1].optional {
		return nil, fmt.Errorf("template %q: close the [ with a ]", text)
	}
	return t, nil
}

func (t *Template) readPiece(text, syntax string, params *Params, allowed Kind) (rest string, err error) {
	current := &t.parts[len(t.parts)-1]
	switch end := strings.IndexAny(text, syntax); {
	case end != 0:
		if end < 0 {
			end = len(text)
		}
		current.pieces = append(current.pieces, piece{literal: text[:end]})
		return text[end:], nil
	case text[0] == '{':
		placeholder, rest, closed := strings.Cut(text, "}")
		if !closed {
			return "", fmt.Errorf("close the { with a }")
		}
		param, err := params.resolve(placeholder+"}", allowed)
		current.pieces = append(current.pieces, piece{param: param})
		return rest, err
	case text[0] == '[' && !current.optional:
		t.parts = append(t.parts, part{optional: true})
	case text[0] == ']' && current.optional:
		if !slices.ContainsFunc(current.pieces, func(p piece) bool { return p.literal == "" }) {
			return "", fmt.Errorf("a [...] holds no param: put one in, or drop the brackets")
		}
		t.parts = append(t.parts, part{})
	default:
		return "", fmt.Errorf("stray %q: braces hold a placeholder, "+
			"and brackets, which do not nest, an optional part", text[:1])
	}
	return text[1:], nil
}

func (t *Template) String() string { return t.text }

// Uses reports whether a param occurs in the template, and whether it does so outside [...].
func (t *Template) Uses(param int) (used, required bool) {
	for _, p := range t.parts {
		if slices.Contains(p.pieces, piece{param: param}) {
			used = true
			required = required || !p.optional
		}
	}
	return used, required
}

// Append appends the expanded key to dst. It reports false if a param outside [...] has no value.
func (t *Template) Append(dst []byte, params Params, values []string) ([]byte, bool) {
	for _, p := range t.parts {
		start := len(dst)
		for _, piece := range p.pieces {
			if piece.literal != "" {
				dst = append(dst, piece.literal...)
				continue
			}
			if values[piece.param] != "" {
				dst = params[piece.param].AppendValue(dst, values[piece.param])
				continue
			}
			if !p.optional {
				return dst, false
			}
			dst = dst[:start]
			break
		}
	}
	return dst, true
}

// URL expands a URL template, each value as one component. It reports false
// if a value is missing, or is a dot segment, which no escaping makes safe.
func (t *Template) URL(values []string) (string, bool) {
	var url []byte
	for _, piece := range t.parts[0].pieces {
		if piece.literal != "" {
			url = append(url, piece.literal...)
			continue
		}
		value := values[piece.param]
		if value == "" || value == "." || value == ".." {
			return "", false
		}
		url = appendEscaped(url, value, false)
	}
	return string(url), true
}

// AppendValue appends a value of the param as it is spelled in a key.
func (p *Param) AppendValue(dst []byte, value string) []byte {
	if p.Secret || len(value) > maxPlainValue {
		sum := sha256.Sum256([]byte(value))
		return hex.AppendEncode(dst, sum[:])
	}
	return appendEscaped(dst, value, p.As == "path")
}

func appendEscaped(dst []byte, value string, keepSlash bool) []byte {
	const digits = "0123456789ABCDEF"
	for i := range len(value) {
		switch c := value[i]; {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9',
			c == '.', c == '_', c == '@', c == '-', c == '/' && keepSlash:
			dst = append(dst, c)
		default:
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		}
	}
	return dst
}
