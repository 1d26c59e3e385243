// Package form finds fields in a query, a form or a multipart body, as any
// backend might. net/url drops a pair that it finds malformed; others do not.
package form

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
)

const maxParts = 1000

// Field is a name and its value, both decoded.
type Field struct{ Name, Value string }

// Labelled reports whether a body may be read as a form. Rack does so with one that has no label.
func Labelled(header http.Header) bool {
	return header.Get("Content-Type") == "" ||
		HasType(header, "application/x-www-form-urlencoded") ||
		HasType(header, "multipart/")
}

// HasType reports whether Content-Type starts with a text, in any letter case.
func HasType(header http.Header, start string) bool {
	for _, line := range header["Content-Type"] {
		if len(line) >= len(start) && strings.EqualFold(line[:len(start)], start) {
			return true
		}
	}
	return false
}

// InBody lists the wanted fields of a body that is a form. It reports false if
// the body is multipart, and is broken or has more than maxParts.
func InBody(header http.Header, body []byte, wanted func(name string) bool) (fields []Field, ok bool) {
	switch {
	case len(body) == 0 || !Labelled(header):
		return nil, true
	case HasType(header, "multipart/"):
		return inParts(header.Get("Content-Type"), body, wanted)
	}
	return InQuery(string(body), wanted), true
}

// InQuery lists the wanted fields of a query. Some backends split at a semicolon
// and some do not, so a pair that holds one is listed in both readings.
func InQuery(query string, wanted func(name string) bool) (fields []Field) {
	for pair := range strings.SplitSeq(query, "&") {
		fields = appendPair(fields, pair, wanted)
		if !strings.Contains(pair, ";") {
			continue
		}
		for piece := range strings.SplitSeq(pair, ";") {
			fields = appendPair(fields, piece, wanted)
		}
	}
	return fields
}

func appendPair(fields []Field, pair string, wanted func(name string) bool) []Field {
	rawName, rawValue, _ := strings.Cut(pair, "=")
	name := unescape(rawName)
	if !wanted(name) {
		return fields
	}
	return append(fields, Field{Name: name, Value: unescape(rawValue)})
}

// unescape leaves a broken escape as it is, and decodes the rest.
func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	var mended strings.Builder
	for i := range len(text) {
		mended.WriteByte(text[i])
		if text[i] == '%' && (i+2 >= len(text) || !isHex(text[i+1]) || !isHex(text[i+2])) {
			mended.WriteString("25")
		}
	}
	plain, _ := url.QueryUnescape(mended.String())
	return plain
}

func isHex(c byte) bool { return strings.IndexByte("0123456789abcdefABCDEF", c) >= 0 }

func inParts(contentType string, body []byte, wanted func(name string) bool) (fields []Field, ok bool) {
	_, params, _ := mime.ParseMediaType(contentType) // without a boundary, the first part fails
	parts := multipart.NewReader(bytes.NewReader(body), params["boundary"])
	for range maxParts + 1 {
		part, err := parts.NextPart()
		if err != nil {
			// Only the closing boundary gives a bare EOF.
			return fields, errors.Is(err, io.EOF) && errors.Unwrap(err) == nil
		}
		_, disposition, err := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if err != nil && part.Header["Content-Disposition"] != nil {
			return fields, false
		}
		if !wanted(disposition["name"]) {
			continue
		}
		value, err := io.ReadAll(part)
		if err != nil {
			return fields, false
		}
		fields = append(fields, Field{Name: disposition["name"], Value: string(value)})
	}
	return fields, false
}
