package keys

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/match"

	"github.com/caddyrediscache/caddy-redis-cache/internal/jsonpath"
)

const (
	maxBodyDepth = 64
	maxMembers   = 100_000 // of one object, which has to be held to be sorted
)

// bodyDigest is the same for JSON in any spacing or member order, and for a form in any order.
func (c *Coverage) bodyDigest(r *Request) (Variant, error) {
	contentType := r.HTTP.Header.Get("Content-Type")
	f := fields(nil).list(r.HTTP.Header["Content-Type"]).list(r.HTTP.Header["Content-Encoding"])
	switch {
	case isJSON(contentType):
		document := r.bodyDocument()
		if document.fault != Missing {
			return Variant{}, ErrAmbiguous
		}
		f, err := f.count(1).json(document.json, splitPaths(c.IgnoreBody), 0)
		return f.sum(), err
	case isForm(contentType) && r.bodyDocument().form != nil:
		pairs, ok := appendPairs(nil, string(r.rawBody), nil, c.IgnoreBody)
		if !ok {
			return Variant{}, ErrTooLarge
		}
		return f.count(2).pairs(pairs).sum(), nil
	}
	return append(f.count(3), r.rawBody...).sum(), nil
}

// SameBody reports whether two bodies are equal, or are JSON that differs only in
// spacing, member order and the ignored paths.
func SameBody(a, b []byte, ignored Globs) bool {
	canonical := func(body []byte) []byte {
		if document, ok := jsonpath.Document(body); ok {
			if f, err := fields(nil).count(1).json(document, splitPaths(ignored), 0); err == nil {
				return f
			}
		}
		return append([]byte{0}, body...)
	}
	return bytes.Equal(a, b) || bytes.Equal(canonical(a), canonical(b))
}

func splitPaths(paths Globs) (split [][]string) {
	for _, path := range paths {
		split = append(split, strings.Split(path, "."))
	}
	return split
}

// member is one of an object, or an element of an array.
type member struct {
	name  string // decoded, or an index
	order string
	raw   string // the name as written, since decoding makes all lone surrogates one
	value gjson.Result
}

// json adds a value, less the members at the ignored paths below it.
func (f fields) json(value gjson.Result, ignored [][]string, depth int) (_ fields, err error) {
	if value.Type != gjson.JSON {
		return f.text(strings.TrimSpace(value.Raw)), nil
	}
	all, ok := members(value)
	if !ok || depth == maxBodyDepth {
		return nil, ErrTooLarge
	}
	f = f.text(value.Raw[:1])
	for m := range all {
		below, skip := descend(ignored, m.name)
		if skip {
			continue
		}
		f, err = f.count(1).text(m.raw).json(m.value, below, depth+1)
		if err != nil {
			return nil, err
		}
	}
	return f.count(0), nil
}

// members yields an array's elements, or an object's members sorted. Names that
// differ only in letter case keep their order, since some parsers let the last one win.
func members(value gjson.Result) (_ iter.Seq[member], ok bool) {
	if value.IsArray() {
		return func(yield func(member) bool) {
			value.ForEach(func(index, element gjson.Result) bool {
				return yield(member{name: strconv.Itoa(int(index.Num)), value: element})
			})
		}, true
	}
	var list []member
	for key, element := range value.ForEach {
		if len(list) == maxMembers {
			return nil, false
		}
		list = append(list, member{name: key.Str, order: fold(key.Str), raw: key.Raw, value: element})
	}
	slices.SortStableFunc(list, func(a, b member) int { return strings.Compare(a.order, b.order) })
	return slices.Values(list), true
}

func descend(paths [][]string, name string) (below [][]string, ends bool) {
	for _, path := range paths {
		if match.Match(name, path[0]) {
			if len(path) == 1 {
				return nil, true
			}
			below = append(below, path[1:])
		}
	}
	return below, false
}
