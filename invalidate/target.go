package invalidate

import (
	"math/bits"
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	maxParamSets      = 16 // of one route; a purge past them is wider
	maxUncertainExact = 3  // params of one rule for which each combination of missing values has a set

	personalInfix = ":acc:"
	// ObservePrefix starts the keys of a dry run. No template can spell it.
	ObservePrefix = "[observe]"
)

// paramSet is a set of indexes into a target's params.
type paramSet uint32

func (s paramSet) has(i int) bool { return s&(1<<i) != 0 }

func (s paramSet) size() int { return bits.OnesCount32(uint32(s)) }

// Target is the entries of one route or gate: how they are named, and what purges them.
type Target struct {
	Code   string
	Params keys.Params
	// Key is nil for a class: a target that has no entries of its own, and names those of the targets that join it.
	Key    *keys.Template
	Groups []*keys.Template
	// Account is the index of the param that names a personal part, or -1.
	Account int
	// Observed entries belong to a dry run.
	Observed bool
	// Again repeats each purge after a while.
	Again time.Duration

	Triggers  []*Trigger
	ownPath   *Trigger
	paramSets []paramSet
	classes   []membership
	hosts     siteHosts
}

// inKey is the set of params that tell the target's keys apart.
func (t *Target) inKey() (set paramSet) {
	for i := range t.Params {
		if i == t.Account || t.keyUses(i) {
			set |= 1 << i
		}
	}
	return set &^ t.fromResponse()
}

func (t *Target) keyUses(param int) bool {
	if t.Key == nil {
		return true
	}
	used, _ := t.Key.Uses(param)
	return used
}

// selecting is the set of params by which a rule can spare entries.
func (t *Target) selecting() paramSet { return t.inKey() | t.fromResponse() }

// isKey reports whether values of these params name one key.
func (t *Target) isKey(set paramSet) bool { return t.Key != nil && set == t.inKey() }

// AddRule adds a purge_on rule.
func (t *Target) AddRule(rule Rule) (*Trigger, error) {
	trigger, err := newTrigger(rule, t.bindable(), keys.ParseListSource)
	if err != nil {
		return nil, err
	}
	t.Triggers = append(t.Triggers, trigger)
	t.addParamSets(trigger)
	return trigger, nil
}

// SetOwnPath makes any write to the path purge by the path params, and by bind,
// unless it matches a rule with that same pattern.
func (t *Target) SetOwnPath(path string, bind map[string]string) (err error) {
	t.ownPath, err = NewTrigger(Rule{Methods: writeMethods, Path: path, Bind: bind}, t.bindable())
	if err != nil {
		return err
	}
	if bind != nil { // values that every request has
		t.addParamSet(t.boundBy(t.ownPath, anySource))
	} else {
		t.addParamSets(t.ownPath)
	}
	return nil
}

// OwnPath is the implied rule for writes to the target's own path; nil if it has none.
func (t *Target) OwnPath() *Trigger { return t.ownPath }

// bindable lists the params' names. It is never nil, which would let a rule bind any name.
func (t *Target) bindable() []string { return append([]string{}, t.Params.Names()...) }

func anySource(keys.Source) bool { return true }

// boundBy is the set of the selecting params that a rule binds to a source that counts.
func (t *Target) boundBy(trigger *Trigger, counts func(keys.Source) bool) (set paramSet) {
	for i, param := range t.Params {
		if source, bound := trigger.sources[param.Name]; bound && counts(source) {
			set |= 1 << i
		}
	}
	return set & t.selecting()
}

// addParamSets makes entries carry a mark for each set of params that the rule may find values for.
func (t *Target) addParamSets(trigger *Trigger) {
	t.addParamSetsBetween(t.boundBy(trigger, trigger.alwaysHas), t.boundBy(trigger, anySource))
}

func (t *Target) addParamSetsBetween(certain, bound paramSet) {
	uncertain := bound &^ certain
	t.addParamSet(bound)
	t.addParamSet(certain)
	if uncertain.size() <= maxUncertainExact {
		for found := uncertain; found != 0; found = (found - 1) & uncertain {
			t.addParamSet(certain | found)
		}
	}
}

func (t *Target) addParamSet(set paramSet) {
	if set&t.fromResponse() != 0 && t.Account >= 0 {
		set &^= 1 << t.Account // the shared part and the viewer's have the same groups
	}
	if set != 0 && !t.isKey(set) && len(t.paramSets) < maxParamSets && !slices.Contains(t.paramSets, set) {
		t.paramSets = append(t.paramSets, set)
		slices.Sort(t.paramSets)
	}
}

// ParamSets names the sets of params, short of the whole key, that entries can be purged by.
func (t *Target) ParamSets() (marks []string) {
	for _, set := range t.paramSets {
		marks = append(marks, t.markOf(set, make([]string, len(t.Params))))
	}
	return marks
}

// KeyOf spells the key, without the prefix, of the entry with these param values.
func (t *Target) KeyOf(values []string) string {
	var space [128]byte
	key := space[:0]
	if t.Observed {
		key = append(key, ObservePrefix...)
	}
	key, _ = t.Key.Append(key, t.Params, values)
	if t.Account >= 0 && values[t.Account] != "" {
		key = append(key, personalInfix...)
		key = t.Params[t.Account].AppendValue(key, values[t.Account])
	}
	return string(key)
}

// MarksOf lists the marks of the entry with these param values.
func (t *Target) MarksOf(values []string) []string {
	marks := make([]string, 0, 1+len(t.paramSets)+len(t.Groups))
	return t.appendSpellingMarks(t.appendMarks(marks, values), values)
}

// appendMarks adds the marks of exactly these values.
func (t *Target) appendMarks(marks, values []string) []string {
	marks = t.appendParamMarks(marks, values)
	for _, group := range t.Groups {
		if name, ok := group.Append(nil, t.Params, values); ok {
			marks = append(marks, GroupMark(string(name)).String())
		}
	}
	return t.appendClassMarks(marks, values)
}

// appendParamMarks adds the mark of the whole target, and that of each set of params that is known before the fetch.
func (t *Target) appendParamMarks(marks, values []string) []string {
	marks = append(marks, routePrefix+t.Code)
	fromResponse := t.fromResponse()
	for _, set := range t.paramSets {
		if set&fromResponse == 0 {
			marks = append(marks, t.markOf(set, values))
		}
	}
	return marks
}

func (t *Target) markOf(set paramSet, values []string) string {
	mark := []byte(paramsPrefix + t.Code)
	for i := range t.Params {
		if set.has(i) {
			mark = append(mark, ":"+t.Params[i].Name+"="...)
			if values[i] != "" {
				mark = t.Params[i].AppendValue(mark, values[i])
			}
		}
	}
	return string(mark)
}
