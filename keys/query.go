package keys

import (
	"net/url"
	"slices"
	"strings"
)

const maxPairs = 1000

// pair is one name=value of a query or form: the name decoded, and the whole as sent.
type pair struct{ name, raw string }

func nextPair(query string) (p pair, rest string) {
	p.raw, rest, _ = strings.Cut(query, "&")
	p.name, _, _ = strings.Cut(p.raw, "=")
	if decoded, err := url.QueryUnescape(p.name); err == nil {
		p.name = decoded
	}
	return p, rest
}

func queryValue(query, name string) (value Value) {
	seen := false
	for query != "" {
		var p pair
		p, query = nextPair(query)
		if strings.Contains(p.raw, ";") && (p.name == name || behindSemicolon(p.raw, name)) {
			return Value{State: Ambiguous}
		}
		if p.name != name {
			continue
		}
		_, raw, _ := strings.Cut(p.raw, "=")
		text, err := url.QueryUnescape(raw)
		if seen || err != nil {
			return Value{State: Ambiguous}
		}
		seen = true
		value = Text(text)
	}
	return value
}

// behindSemicolon finds a name as a backend would that splits there too. Others drop the whole pair.
func behindSemicolon(raw, name string) bool {
	for part := range strings.SplitSeq(raw, ";") {
		if p, _ := nextPair(part); p.name == name {
			return true
		}
	}
	return false
}

// sortPairs keeps pairs of one name in their order, which a backend can see.
func sortPairs(pairs []pair) []pair {
	slices.SortStableFunc(pairs, func(a, b pair) int { return strings.Compare(a.name, b.name) })
	return pairs
}

func appendPairs(pairs []pair, query string, counted []string, ignored Globs) ([]pair, bool) {
	for query != "" {
		var p pair
		p, query = nextPair(query)
		// A semicolon may hide another pair from us, but not from the backend.
		left := slices.Contains(counted, p.name) || ignored.Match(p.name) && !strings.Contains(p.raw, ";")
		if p.raw == "" || left {
			continue
		}
		if len(pairs) == maxPairs {
			return nil, false
		}
		pairs = append(pairs, p)
	}
	return pairs, true
}

// Query spells what counts of a query in one order. One with too many pairs stays as it is.
func (c *Coverage) Query(query string) string {
	pairs, ok := appendPairs(nil, query, nil, c.IgnoreQuery)
	if !ok {
		return query
	}
	if orderedNames(nil, query, c.IgnoreQuery) == nil {
		sortPairs(pairs)
	} else {
		sortByStem(pairs)
	}
	var raws []string
	for _, p := range pairs {
		raws = append(raws, p.raw)
	}
	return strings.Join(raws, "&")
}

// stem is the name before its first bracket. A backend gathers order[a] and
// order[b] in one map, whose order it can see.
func (p pair) stem() string {
	stem, _, _ := strings.Cut(p.name, "[")
	return stem
}

func sortByStem(pairs []pair) {
	slices.SortStableFunc(pairs, func(a, b pair) int { return strings.Compare(a.stem(), b.stem()) })
}

// orderedNames appends the names of each stem that has different ones, in the order
// sent. Those that params read are among them.
func orderedNames(names []string, query string, ignored Globs) []string {
	if !strings.Contains(query, "[") && !strings.Contains(query, "%5") {
		return names
	}
	var space [8]pair
	pairs := space[:0]
	for query != "" {
		var p pair
		p, query = nextPair(query)
		if p.raw != "" && !ignored.Match(p.name) {
			pairs = append(pairs, p)
		}
	}
	sortByStem(pairs)
	for len(pairs) > 0 {
		size := 1
		differ := false
		for ; size < len(pairs) && pairs[size].stem() == pairs[0].stem(); size++ {
			differ = differ || pairs[size].name != pairs[0].name
		}
		for i := 0; differ && i < size; i++ {
			names = append(names, pairs[i].name)
		}
		pairs = pairs[size:]
	}
	return names
}

// inOrderOf narrows a variant by the order of a query's or form's bracketed names, if they have one.
// Older nodes store each order under the variant as it is, so no order may keep that.
func (v Variant) inOrderOf(query string, ignored Globs) Variant {
	var space [8]string
	names := orderedNames(append(space[:0], orderCounts), query, ignored)
	if len(names) == 1 {
		return v
	}
	return v.With(names...)
}
