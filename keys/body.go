package keys

import (
	"bytes"
	"encoding/json"
)

// How a body was read, which is part of its digest.
const (
	asJSON = 1 + iota
	asForm
	asBytes
	asEncodedBytes
)

// bodyDigest is the same for JSON in any spacing and any order of its top-level
// members, and for a form in any order that makes no difference to a query.
func (c *Coverage) bodyDigest(r *Request) (Variant, error) {
	header := r.HTTP.Header
	contentType := header.Get("Content-Type")
	f := fields(nil).list(header["Content-Type"]).list(header["Content-Encoding"])
	switch {
	case r.bodyOpaque && header["Content-Encoding"] != nil:
		return append(f.count(asEncodedBytes), r.rawBody...).sum(), nil
	case r.bodyOpaque:
	case isJSON(contentType):
		return c.jsonDigest(f.count(asJSON), r.bodyDocument())
	case isForm(contentType) && hasTooManyPairs(r.rawBody, c.IgnoreBody):
		return Variant{}, ErrTooLarge
	case isForm(contentType) && r.bodyDocument().form != nil:
		form := string(r.rawBody)
		pairs, _ := appendPairs(nil, form, nil, c.IgnoreBody)
		return f.count(asForm).pairs(pairs).sum().inOrderOf(form, c.IgnoreBody), nil
	}
	return append(f.count(asBytes), r.rawBody...).sum(), nil
}

// hasTooManyPairs spares a vast form its parsing.
func hasTooManyPairs(form []byte, ignored Globs) bool {
	if bytes.Count(form, []byte("&")) < maxPairs {
		return false
	}
	_, ok := appendPairs(nil, string(form), nil, ignored)
	return !ok
}

func (c *Coverage) jsonDigest(f fields, document *Document) (Variant, error) {
	if document.fault != Missing {
		return Variant{}, errAmbiguous
	}
	w := jsonWriter{rest: document.json.Raw, out: f, sortedLevels: 1, elementsLeft: maxBodyElements}
	if err := w.value(splitPaths(c.IgnoreBody), 0); err != nil {
		return Variant{}, err
	}
	if w.keptOrder {
		// Older nodes store each order under the digest of the sorted one, so no order may have that.
		return w.out.sum().With(orderCounts), nil
	}
	return w.out.sum(), nil
}

// SameBody reports whether two bodies are equal, or are JSON that differs only in
// spacing, member order and the ignored paths.
func SameBody(a, b []byte, ignored Globs) bool {
	if bytes.Equal(a, b) {
		return true
	}
	sortedA, okA := sortedJSON(a, ignored)
	sortedB, okB := sortedJSON(b, ignored)
	return okA && okB && bytes.Equal(sortedA, sortedB)
}

func sortedJSON(body []byte, ignored Globs) (fields, bool) {
	if !json.Valid(body) {
		return nil, false
	}
	w := jsonWriter{rest: string(body), sortedLevels: maxBodyDepth, elementsLeft: len(body)}
	err := w.value(splitPaths(ignored), 0)
	return w.out, err == nil
}
