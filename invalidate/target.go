package invalidate

import (
	"math/bits"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	maxParts          = 16 // of one route; a purge past them is wider
	maxUncertainExact = 3  // params of one rule for which each combination of missing values has a part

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
	Key    *keys.Template
	Groups []*keys.Template
	// Account is the index of the param that names a personal part, or -1.
	Account int
	// Observed entries belong to a dry run.
	Observed bool
	// Again repeats each purge after a while.
	Again time.Duration

	Triggers []*Trigger
	ownPath  *Trigger
	parts    []paramSet
}

// inKey is the set of params that tell the target's keys apart.
func (t *Target) inKey() (set paramSet) {
	for i := range t.Params {
		if used, _ := t.Key.Uses(i); used || i == t.Account {
			set |= 1 << i
		}
	}
	return set
}

// AddRule adds a purge_on rule.
func (t *Target) AddRule(rule Rule) (*Trigger, error) {
	trigger, err := NewTrigger(rule, append([]string{}, t.Params.Names()...))
	if err == nil {
		t.Triggers = append(t.Triggers, trigger)
		t.addParts(trigger)
	}
	return trigger, err
}

// SetOwnPath makes any write to the path that no rule matches purge by the path params, and by bind.
func (t *Target) SetOwnPath(path string, bind map[string]string) (err error) {
	t.ownPath, err = NewTrigger(Rule{Methods: writeMethods, Path: path, Bind: bind}, append([]string{}, t.Params.Names()...))
	if err == nil && bind != nil { // values that every request has
		t.addPart(t.boundBy(t.ownPath, func(keys.Source) bool { return true }))
	} else if err == nil {
		t.addParts(t.ownPath)
	}
	return err
}

func (t *Target) boundBy(trigger *Trigger, counts func(keys.Source) bool) (set paramSet) {
	for i, param := range t.Params {
		if source, bound := trigger.sources[param.Name]; bound && counts(source) {
			set |= 1 << i
		}
	}
	return set & t.inKey()
}

// addParts makes entries carry a mark for each set of params that the rule may find values for.
func (t *Target) addParts(trigger *Trigger) {
	bound := t.boundBy(trigger, func(keys.Source) bool { return true })
	certain := t.boundBy(trigger, func(s keys.Source) bool {
		return s.Kind() == keys.FromLiteral || s.Kind() == keys.FromParam && !strings.HasSuffix(trigger.Path, "*"+s.Name())
	})
	uncertain := bound &^ certain
	t.addPart(bound)
	t.addPart(certain)
	if uncertain.size() <= maxUncertainExact {
		for found := uncertain; found != 0; found = (found - 1) & uncertain {
			t.addPart(certain | found)
		}
	}
}

func (t *Target) addPart(part paramSet) {
	if part != 0 && part != t.inKey() && len(t.parts) < maxParts && !slices.Contains(t.parts, part) {
		t.parts = append(t.parts, part)
		slices.Sort(t.parts)
	}
}

// Parts names the sets of params, short of the whole key, that entries can be purged by.
func (t *Target) Parts() (parts []string) {
	for _, part := range t.parts {
		parts = append(parts, t.markOf(part, make([]string, len(t.Params))))
	}
	return parts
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
		key = t.Params[t.Account].AppendValue(append(key, personalInfix...), values[t.Account])
	}
	return string(key)
}

// MarksOf lists the marks of the entry with these param values.
func (t *Target) MarksOf(values []string) []string {
	marks := append(make([]string, 0, 1+len(t.parts)+len(t.Groups)), routeMark+t.Code)
	for _, part := range t.parts {
		marks = append(marks, t.markOf(part, values))
	}
	for _, group := range t.Groups {
		if name, ok := group.Append(nil, t.Params, values); ok {
			marks = append(marks, GroupMark(string(name)))
		}
	}
	return marks
}

func (t *Target) markOf(part paramSet, values []string) string {
	mark := []byte(partMark + t.Code)
	for i := range t.Params {
		if part.has(i) {
			mark = append(append(append(mark, ':'), t.Params[i].Name...), '=')
			if values[i] != "" {
				mark = t.Params[i].AppendValue(mark, values[i])
			}
		}
	}
	return string(mark)
}

// Match is a rule of a target that a write or an event has matched.
type Match struct {
	Firing
	Target *Target
}

// OnWrite appends the rules that a write matches. In doubt, a rule matches.
func (t *Target) OnWrite(r *http.Request, into []Match) []Match {
	methods, before := append(keys.MethodOverrides(r.Header), strings.ToUpper(r.Method)), len(into)
	for _, trigger := range t.Triggers {
		if slices.ContainsFunc(methods, func(method string) bool { return slices.Contains(trigger.Methods, method) }) {
			into = t.appendIfAt(r.URL, trigger, into)
		}
	}
	// With an override, the backend may act on a method that no rule has matched.
	if len(into) == before || len(methods) > 1 {
		return t.OnOwnPath(r.URL, into)
	}
	return into
}

// OnOwnPath appends the match of a change to the resource at a URL, if that is one of the target's.
func (t *Target) OnOwnPath(u *url.URL, into []Match) []Match {
	if t.ownPath == nil {
		return into
	}
	return t.appendIfAt(u, t.ownPath, into)
}

func (t *Target) appendIfAt(u *url.URL, trigger *Trigger, into []Match) []Match {
	if values, ok := trigger.pattern.Generous(u); ok {
		into = append(into, Match{Firing{trigger, values}, t})
	}
	return into
}

// OnEvent appends the rules that an event of a type matches.
func (t *Target) OnEvent(eventType string, into []Match) []Match {
	for _, trigger := range t.Triggers {
		if firing, ok := trigger.OnEvent(eventType); ok {
			into = append(into, Match{firing, t})
		}
	}
	return into
}

// OwnPath is the rule for writes to the target's own path that no other matches; nil if it has none.
func (t *Target) OwnPath() *Trigger { return t.ownPath }
