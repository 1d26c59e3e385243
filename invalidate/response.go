package invalidate

import (
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// A param from the response is known only after the fetch. So a set of params that has one is
// spelled as a group, whose purges are logged for the fills in flight. An entry with no
// value for it is in the group with an empty one, which each such purge names too.

func (t *Target) fromResponse() (set paramSet) {
	for i := range t.Params {
		if t.Params[i].Source.Kind() == keys.FromResponse {
			set |= 1 << i
		}
	}
	return set
}

// GroupsOf lists the marks that an entry has by its params from the response. values are those of its other params.
func (t *Target) GroupsOf(values []string, response *keys.Document) []string {
	request := &keys.Request{Response: response}
	fromResponse := t.fromResponse()
	lists := make([][]string, len(t.Params))
	for i := range t.Params {
		lists[i] = []string{values[i]}
		if param := &t.Params[i]; fromResponse.has(i) {
			lists[i] = textsIn(param, request.Value(&param.Source))
		}
	}
	groups := t.appendGroups(nil, lists)
	for _, m := range t.classes {
		groups = m.class.appendGroups(groups, t.listsFor(m.class, lists))
	}
	return distinct(groups)
}

// textsIn is one empty text unless each element has a value.
func textsIn(param *keys.Param, value keys.Value) (texts []string) {
	for _, element := range value.Elements() {
		if element = param.Settle(element); element.State != keys.Present {
			return []string{""}
		}
		texts = append(texts, element.Text)
	}
	if texts == nil {
		return []string{""}
	}
	return distinct(texts)
}

func (t *Target) appendGroups(groups []string, lists [][]string) []string {
	fromResponse := t.fromResponse()
	for _, set := range t.paramSets {
		if set&fromResponse == 0 {
			continue
		}
		combinations := [][]string{make([]string, len(t.Params))}
		for i, texts := range lists {
			// Past the limit a param has no value, and the entry is purged more often.
			if set.has(i) && len(texts)*len(combinations) <= maxCombinations {
				combinations = combine(combinations, i, texts)
			}
		}
		for _, values := range combinations {
			groups = append(groups, GroupMark(t.markOf(set, values)).String())
			if plain := plainValues(set, values); plain != nil {
				groups = append(groups, GroupMark(t.markOf(set, plain)).String())
			}
		}
	}
	return groups
}

// groupsToPurge names the entries that have these values, or none, for each param from the response.
func (t *Target) groupsToPurge(set paramSet, values []string) (groups []string) {
	combinations := [][]string{values}
	fromResponse := set & t.fromResponse()
	for i := range t.Params {
		if fromResponse.has(i) {
			combinations = combine(combinations, i, []string{values[i], ""})
		}
	}
	for _, values := range combinations {
		groups = append(groups, t.markOf(set, values))
	}
	return groups
}
