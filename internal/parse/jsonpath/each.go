package jsonpath

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Every stands for each element of an array, in a path from ParseEach.
const Every = "*"

// ParseEach is Parse for a path that may hold Every, such as "items.*.id".
func ParseEach(text string) (Path, error) {
	path := Path(strings.Split(text, "."))
	indexed := slices.Clone(path)
	for i, name := range path {
		if name == Every {
			indexed[i] = "0"
		}
	}
	if foreign.MatchString(strings.Join(indexed, ".")) {
		return nil, notAPath(text)
	}
	return path, nil
}

// Each calls visit with each value at the path, in order, until it returns false; it then
// reports false. Where a member is absent, or Every meets no array, visit gets a value that
// does not exist. A value is ambiguous as it is for Find.
func (p Path) Each(document gjson.Result, visit func(found gjson.Result, ambiguous bool) bool) bool {
	star := slices.Index(p, Every)
	if star < 0 {
		return visit(p.Find(document))
	}
	array, ambiguous := p[:star].Find(document)
	if ambiguous || !array.IsArray() {
		return visit(gjson.Result{}, ambiguous)
	}
	for _, element := range array.ForEach {
		if !p[star+1:].Each(element, visit) {
			return false
		}
	}
	return true
}
