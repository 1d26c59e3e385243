package keys

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/match"
)

const (
	maxBodyDepth    = 64
	maxBodyElements = 100_000 // members and elements, at all levels together
)

// jsonWriter spells valid JSON as fields, without its spacing. It passes over the
// text once, where a walk with gjson would scan a value again for each level above it.
type jsonWriter struct {
	rest string
	out  fields
	// sortedLevels is how many levels, from the top, have their members sorted.
	sortedLevels int
	elementsLeft int
	// keptOrder says that an object below those levels has several members.
	keptOrder bool
}

// writtenMember is where a member of an object lies in the output.
type writtenMember struct {
	order      string
	start, end int
}

// value writes the next value, less the members at the ignored paths below it.
func (w *jsonWriter) value(ignored [][]string, depth int) error {
	token := w.token()
	w.out = w.out.text(token)
	switch {
	case token != "[" && token != "{":
		return nil
	case depth == maxBodyDepth:
		return ErrTooLarge
	case token == "[":
		return w.array(ignored, depth)
	}
	return w.object(ignored, depth)
}

func (w *jsonWriter) array(ignored [][]string, depth int) error {
	for index := 0; !w.closes(); index++ {
		var name string
		if ignored != nil {
			name = strconv.Itoa(index)
		}
		if _, err := w.member("", name, ignored, depth); err != nil {
			return err
		}
	}
	w.out = w.out.count(0)
	return nil
}

func (w *jsonWriter) object(ignored [][]string, depth int) error {
	var space [8]writtenMember
	members := space[:0]
	for !w.closes() {
		// The name is written as it was sent, since decoding makes all lone surrogates one.
		rawName := w.token()
		name := gjson.Parse(rawName).Str
		start := len(w.out)
		kept, err := w.member(rawName, name, ignored, depth)
		if err != nil {
			return err
		}
		if kept {
			members = append(members, writtenMember{order: name, start: start, end: len(w.out)})
		}
	}
	switch {
	case len(members) < 2:
	case depth < w.sortedLevels:
		w.sort(members)
	default:
		w.keptOrder = true
	}
	w.out = w.out.count(0)
	return nil
}

// member writes a member or an element, and takes it back if it is ignored.
func (w *jsonWriter) member(rawName, name string, ignored [][]string, depth int) (kept bool, err error) {
	if w.elementsLeft == 0 {
		return false, ErrTooLarge
	}
	w.elementsLeft--
	start := len(w.out)
	keptOrder := w.keptOrder
	below, isIgnored := descend(ignored, name)
	w.out = w.out.count(1).text(rawName)
	err = w.value(below, depth+1)
	if isIgnored {
		w.out = w.out[:start]
		w.keptOrder = keptOrder
	}
	return !isIgnored, err
}

// sort rewrites the members that end the output. Names that differ only in letter
// case keep their order, since some parsers let the last one win.
func (w *jsonWriter) sort(members []writtenMember) {
	base := members[0].start
	for i := range members {
		members[i].order = Fold(members[i].order)
	}
	slices.SortStableFunc(members, func(a, b writtenMember) int { return strings.Compare(a.order, b.order) })
	unsorted := slices.Clone(w.out[base:])
	w.out = w.out[:base]
	for _, m := range members {
		w.out = append(w.out, unsorted[m.start-base:m.end-base]...)
	}
}

// closes takes the bracket or brace that ends an array or object, if it comes next.
func (w *jsonWriter) closes() bool {
	w.skipSeparators()
	if w.rest[0] != ']' && w.rest[0] != '}' {
		return false
	}
	w.rest = w.rest[1:]
	return true
}

// token takes a string, a number, a literal, or an opening bracket or brace.
func (w *jsonWriter) token() string {
	w.skipSeparators()
	end := 1
	switch w.rest[0] {
	case '[', '{':
	case '"':
		for ; w.rest[end] != '"'; end++ {
			if w.rest[end] == '\\' {
				end++
			}
		}
		end++
	default:
		for end < len(w.rest) && !isSeparator(w.rest[end]) && w.rest[end] != ']' && w.rest[end] != '}' {
			end++
		}
	}
	token := w.rest[:end]
	w.rest = w.rest[end:]
	return token
}

func (w *jsonWriter) skipSeparators() {
	for isSeparator(w.rest[0]) {
		w.rest = w.rest[1:]
	}
}

func isSeparator(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

func splitPaths(paths Globs) (split [][]string) {
	for _, path := range paths {
		split = append(split, strings.Split(path, "."))
	}
	return split
}

// descend lists what is left of the paths that lead through a name, or reports that one ends at it.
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
