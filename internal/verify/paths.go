package verify

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/match"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// The bounds of one search for paths.
const (
	maxPaths  = 10
	maxDepth  = 12
	maxValues = 100_000
)

// changedPaths says where two bodies differ, in the spelling of verify's ignore. An index is a *, and so is a
// member's name that may be data, as in an object keyed by ids.
func changedPaths(held, fetched []byte, ignore keys.Globs) []string {
	search := pathSearch{ignore: ignore, budget: maxValues}
	before, heldIsJSON := jsonpath.Document(held)
	after, fetchedIsJSON := jsonpath.Document(fetched)
	if heldIsJSON && fetchedIsJSON {
		search.compare(nil, before, after)
	}
	if len(search.found) == 0 {
		return []string{advice.WholeBody}
	}
	return search.found
}

type pathSearch struct {
	ignore keys.Globs
	budget int // of values to look at
	found  []string
}

func (s *pathSearch) compare(path []string, before, after gjson.Result) {
	if len(s.found) == maxPaths || before.Raw == after.Raw || s.ignores(path) {
		return
	}
	bothObjects := before.IsObject() && after.IsObject()
	bothArrays := before.IsArray() && after.IsArray()
	if !bothObjects && !bothArrays || len(path) == maxDepth {
		s.add(path)
		return
	}
	old := s.children(before)
	current := s.children(after)
	switch {
	case s.budget <= 0:
	case bothArrays && len(old) != len(current):
		s.add(path) // an element that came or went would make all after it differ
	default:
		names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(current))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			s.compare(append(path, name), old[name], current[name])
		}
	}
}

// children are an object's members by name, or an array's elements by index.
func (s *pathSearch) children(parent gjson.Result) map[string]gjson.Result {
	children := map[string]gjson.Result{}
	for key, value := range parent.ForEach {
		if s.budget <= 0 {
			break
		}
		s.budget--
		name := key.Str
		if key.Type == gjson.Number {
			name = strconv.Itoa(int(key.Num))
		}
		children[name] = value
	}
	return children
}

func (s *pathSearch) ignores(path []string) bool {
	return slices.ContainsFunc(s.ignore, func(ignored string) bool {
		return slices.EqualFunc(path, strings.Split(ignored, "."), match.Match)
	})
}

func (s *pathSearch) add(path []string) {
	folded := slices.Clone(path)
	for i, name := range folded {
		if name == "" || strings.Contains(name, ".") || !advice.IsName(name) {
			folded[i] = "*"
		}
	}
	// The clone keeps a record from holding on to the body.
	if text := strings.Clone(strings.Join(folded, ".")); text != "" && !slices.Contains(s.found, text) {
		s.found = append(s.found, text)
	}
}
