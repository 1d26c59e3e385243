package invalidate

import (
	"slices"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// maxCombinations caps the keys that arrays make one rule purge.
const maxCombinations = 1000

// Plan is what one write, or a batch of events, purges: by how long after the
// first time each purge is repeated, with 0 for never.
type Plan map[time.Duration]*Purge

// Repeated returns the part of the plan that is repeated after a delay.
func (p Plan) Repeated(after time.Duration) *Purge {
	if p[after] == nil {
		p[after] = new(Purge)
	}
	return p[after]
}

// Whole is all that the plan purges.
func (p Plan) Whole(cause string, soft bool) *Purge {
	whole := &Purge{Cause: cause, Soft: soft}
	for _, purge := range p {
		whole.Merge(purge)
	}
	whole.Tidy()
	return whole
}

// Add purges what a matched rule names. A param without a usable value means
// any; for a stranger, who must not flush the cache, the rule is then skipped.
func (p Plan) Add(m Match, r *keys.Request, stranger bool) {
	if m.Needs()&keys.FromSession != 0 && r.Session == nil {
		return
	}
	t := m.Target
	combinations := [][]string{make([]string, len(t.Params))}
	var known paramSet
	inKey := t.inKey()
	for i := range t.Params {
		value, bound := m.Value(t.Params[i].Name, r)
		if !bound || !inKey.has(i) {
			continue
		}
		texts, usable := t.textsOf(i, value)
		if usable && len(texts)*len(combinations) <= maxCombinations {
			combinations = combine(combinations, i, texts)
			known |= 1 << i
		} else if stranger {
			return
		}
	}
	for _, values := range combinations {
		t.purge(p.Repeated(t.Again), known, values)
	}
}

// textsOf lists the values of a param that a bound value stands for.
func (t *Target) textsOf(param int, value keys.Value) (texts []string, ok bool) {
	for _, element := range value.Elements() {
		element = t.Params[param].Normalize(element)
		sharedPart := element.State == keys.Null && param == t.Account
		if element.State != keys.Present && !sharedPart {
			return nil, false
		}
		texts = append(texts, element.Text)
	}
	return texts, true
}

func combine(combinations [][]string, param int, texts []string) (product [][]string) {
	for _, values := range combinations {
		for _, text := range texts {
			values = slices.Clone(values)
			values[param] = text
			product = append(product, values)
		}
	}
	return product
}

// purge adds the narrowest name for the entries that agree on the known params.
func (t *Target) purge(p *Purge, known paramSet, values []string) {
	if known == t.inKey() {
		key := t.KeyOf(values)
		p.addKey(key, t.Code)
		if t.Observed { // other nodes may serve the route already
			p.addKey(strings.TrimPrefix(key, ObservePrefix), t.Code)
		}
		return
	}
	var best paramSet
	for _, part := range t.parts {
		if part&^known == 0 && part.size() > best.size() {
			best = part
		}
	}
	if best == 0 {
		p.Routes = append(p.Routes, t.Code)
	} else {
		p.parts = append(p.parts, t.markOf(best, values))
	}
}
