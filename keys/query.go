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

// Query spells what counts of a query in one order.
func (c *Coverage) Query(query string) string {
	pairs, _ := appendPairs(nil, query, nil, c.IgnoreQuery)
	var raws []string
	for _, p := range sortPairs(pairs) {
		raws = append(raws, p.raw)
	}
	return strings.Join(raws, "&")
}
