package keys

import "github.com/tidwall/match"

// Globs is a list of names in which * stands for any text.
type Globs []string

// Match reports whether any of the globs matches the name.
func (g Globs) Match(name string) bool {
	for _, glob := range g {
		if match.Match(name, glob) {
			return true
		}
	}
	return false
}

// matchName is Match for globs in lower case, and a header's name in any case.
func (g Globs) matchName(name string) bool {
	if len(g) == 0 {
		return false
	}
	var space nameSpace
	return g.Match(space.lower(name))
}
