package pipeline

import "slices"

// CoversHeader implements fetch.Coverage: it reports whether each value of a header has its own variant.
func (r *routeState) CoversHeader(name string) bool { return slices.Contains(r.Coverage.Vary, name) }

// CoversQuery implements fetch.Coverage: it reports whether each value of a query name has its own variant.
// A name that a param reads does not count, since as= and default= map several values to one.
func (r *routeState) CoversQuery(name string) bool {
	filtered := r.Filter != nil && slices.Contains(r.Filter.Names, name)
	return !filtered && !r.Coverage.IgnoreQuery.Match(name) && !slices.Contains(r.Coverage.ParamQuery, name)
}
