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
func (p Plan) Add(m Match, r *keys.Request, stranger bool) { p.Fire(m, r, r.Session, stranger) }

// Fire is Add for a write that has left its session as after, and reports whether the
// rule fired. One that reads the session purges by the values of before and of after.
// One that reads a claim needs a token.
func (p Plan) Fire(m Match, r *keys.Request, after *keys.Document, stranger bool) (fired bool) {
	if m.Needs()&keys.FromJWT != 0 && r.Claims == nil {
		return false
	}
	before := r.Session
	if m.Needs()&keys.FromSession == 0 {
		return p.fire(m, r, nil, stranger)
	}
	if before != nil {
		fired = p.fire(m, r, after, stranger)
	}
	if after == nil || after == before {
		return fired
	}
	later := *r
	later.Session = after
	if before == nil && m.lacksSessionValue(&later) { // or any visitor who is given a session would widen
		return false
	}
	return p.fire(m, &later, before, stranger) || fired
}

func (m Match) lacksSessionValue(r *keys.Request) bool {
	for _, source := range m.sources {
		if source.Kind() == keys.FromSession && isAbsent(r.Value(&source)) {
			return true
		}
	}
	return false
}

func isAbsent(value keys.Value) bool { return value.State == keys.Missing || value.State == keys.Null }

// fire takes a value that the request's session lacks from the other one.
func (p Plan) fire(m Match, r *keys.Request, otherSession *keys.Document, stranger bool) bool {
	t := m.Target
	combinations := [][]string{make([]string, len(t.Params))}
	var known paramSet
	selecting := t.selecting()
	for i, param := range t.Params {
		value, bound := m.Value(param.Name, r)
		if !bound || !selecting.has(i) {
			continue
		}
		texts, usable := t.textsOf(i, value)
		if source := m.sources[param.Name]; !usable && isAbsent(value) && source.Kind() == keys.FromSession {
			other := keys.Request{Session: otherSession}
			texts, usable = t.textsOf(i, other.Value(&source))
		}
		if usable && len(texts)*len(combinations) <= maxCombinations {
			combinations = combine(combinations, i, texts)
			known |= 1 << i
		} else if stranger {
			return false
		}
	}
	for _, values := range combinations {
		t.purge(p.Repeated(t.Again), known, values)
	}
	return len(combinations) > 0 || r.Row != nil // a row's empty array names no entry, so it needs no fall-back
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

// purge adds the narrowest names for the entries that agree on the known params, in any spelling.
func (t *Target) purge(p *Purge, known paramSet, values []string) {
	set := t.narrowest(known)
	t.addSpellings(p, set, values)
	t.purgeOtherHosts(p, set, values)
}

// addSpellings names the entries that have these values for a set of params, as they are and in their plain spelling.
func (t *Target) addSpellings(p *Purge, set paramSet, values []string) {
	t.addName(p, set, values)
	if plain := plainValues(set, values); plain != nil {
		t.addName(p, set, plain)
	}
}

// addName adds the key, mark or groups of the entries that have exactly these values for a set of params.
func (t *Target) addName(p *Purge, set paramSet, values []string) {
	switch {
	case t.isKey(set):
		key := t.KeyOf(values)
		p.addKey(key, t.Code)
		if t.Observed { // other nodes may serve the route already
			p.addKey(strings.TrimPrefix(key, ObservePrefix), t.Code)
		}
	case set == 0:
		p.AddRoutes(t.Code)
	case set&t.fromResponse() != 0:
		p.AddGroups(t.groupsToPurge(set, values)...)
	default:
		mark, _ := ParseMark(t.markOf(set, values))
		p.Marks = append(p.Marks, mark)
	}
}

// narrowest is the largest set of known params that entries can be purged by.
func (t *Target) narrowest(known paramSet) (best paramSet) {
	if key := known & t.inKey(); t.isKey(key) {
		best = key
	}
	for _, set := range t.paramSets {
		if set&^known == 0 && set.size() > best.size() {
			best = set
		}
	}
	return best
}
