package invalidate

import (
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Many backends take "Ann" for "ann" and "007" for "7". Such spellings keep keys of their own, since another backend
// tells them apart, but a purge of one takes them all. They meet at their plain spelling, which is in lower case and
// has no leading zeros. Each purge also names the plain spelling of its values, and an entry with any other spelling
// also carries the marks of the plain one.

// SameSpelling reports whether two values differ at most in letter case and leading zeros.
func SameSpelling(a, b string) bool { return plainSpelling(a) == plainSpelling(b) }

// plainSpelling treats each segment of a value that is a path as a value of its own.
func plainSpelling(value string) string {
	value = keys.Fold(value)
	if !strings.Contains(value, "0") {
		return value
	}
	segments := strings.Split(value, "/")
	for i, segment := range segments {
		unsigned := strings.TrimPrefix(segment, "-")
		if len(unsigned) > 1 {
			last := len(unsigned) - 1 // it stays, so that "00" becomes "0"
			sign := segment[:len(segment)-len(unsigned)]
			segments[i] = sign + strings.TrimLeft(unsigned[:last], "0") + unsigned[last:]
		}
	}
	return strings.Join(segments, "/")
}

// plainValues returns the values with those of a set in their plain spelling, or nil if they are in it already.
func plainValues(set paramSet, values []string) (plain []string) {
	for i, value := range values {
		if !set.has(i) {
			continue
		}
		if spelled := plainSpelling(value); spelled != value {
			if plain == nil {
				plain = slices.Clone(values)
			}
			plain[i] = spelled
		}
	}
	return plain
}

// appendSpellingMarks adds the marks by which a purge of the plain spelling reaches an entry with these values.
// The mark of the plain key comes first: that is where a store finds the end of the entry's other marks.
func (t *Target) appendSpellingMarks(marks, values []string) []string {
	plain := plainValues(t.inKey(), values)
	if plain == nil {
		return marks
	}
	marks = append(marks, spellingPrefix+t.KeyOf(plain))
	for _, mark := range t.appendMarks(nil, plain) {
		if !slices.Contains(marks, mark) {
			marks = append(marks, mark)
		}
	}
	return marks
}

// ReachedMarks lists all marks that the purge drops: those that it names, and for each key that of its other spellings.
func (p *Purge) ReachedMarks() []Mark {
	marks := slices.Grow(slices.Clip(p.Marks), len(p.Keys))
	for _, key := range p.Keys {
		marks = append(marks, Mark{Kind: OfSpelling, Name: key, spelled: spellingPrefix + key})
	}
	return marks
}
