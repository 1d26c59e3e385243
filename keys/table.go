package keys

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// Table narrows many patterns down to the few that a URL may match, so that
// the cost of a request does not grow with the number of routes.
type Table struct {
	root node
	size int
}

type node struct {
	literals map[string]*node // by folded segment
	param    *node
	ends     []int // patterns that end here
	tails    []int // patterns whose * starts here
}

// Add gives the pattern the next index, starting at 0.
func (t *Table) Add(p *Pattern) {
	n := &t.root
	for _, s := range p.segments {
		n = n.child(Fold(s.literal))
	}
	if p.tail {
		n.tails = append(n.tails, t.size)
	} else {
		n.ends = append(n.ends, t.size)
	}
	t.size++
}

func (n *node) child(literal string) *node {
	if literal == "" {
		if n.param == nil {
			n.param = new(node)
		}
		return n.param
	}
	if n.literals == nil {
		n.literals = map[string]*node{}
	}
	if n.literals[literal] == nil {
		n.literals[literal] = new(node)
	}
	return n.literals[literal]
}

// Candidates appends to into, in order, the index of each pattern that u may match.
func (t *Table) Candidates(u *url.URL, into []int) []int {
	if !Canonical(u) {
		for i := range t.size {
			into = append(into, i)
		}
		return into
	}
	into = t.root.collect(Fold(trimSlashes(u.Path)), into)
	slices.Sort(into)
	return into
}

// Fold is the same for texts that strings.EqualFold takes as equal. ToLower is not: σ and ς.
func Fold(text string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, text)
}

func (n *node) collect(path string, into []int) []int {
	if n == nil {
		return into
	}
	into = append(into, n.tails...)
	if path == "" {
		return append(into, n.ends...)
	}
	word, rest, _ := strings.Cut(path, "/")
	into = n.literals[word].collect(rest, into)
	return n.param.collect(rest, into)
}
