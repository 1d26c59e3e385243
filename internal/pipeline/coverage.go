package pipeline

import "slices"

// CoversHeader implements fetch.Coverage.
func (r *routeState) CoversHeader(name string) bool { return slices.Contains(r.Coverage.Vary, name) }

// CoversQuery implements fetch.Coverage. A param may make one value of two, or stand in for a missing one.
func (r *routeState) CoversQuery(name string) bool {
	filtered := r.Filter != nil && slices.Contains(r.Filter.Names, name)
	return !filtered && !r.Coverage.IgnoreQuery.Match(name) && !slices.Contains(r.Coverage.ParamQuery, name)
}
