package invalidate

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/conf"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Rule names a write or an event, and binds params to its values.
type Rule struct {
	// The methods and path pattern of a write.
	Methods []string `json:"methods,omitempty"`
	Path    string   `json:"path,omitempty"`
	// Or else the types of an event.
	Events []string `json:"events,omitempty"`
	// A placeholder or a literal for each param, or "*" for any value. A param
	// that is not here takes the value of the write's path param of its name.
	Bind map[string]string `json:"bind,omitempty"`
}

// RuleOption is a Caddyfile word whose arguments are a rule.
func RuleOption(into *[]Rule) conf.Option {
	return conf.Each("METHODS PATH [NAME=VALUE...], or event TYPE [NAME=VALUE...]", 2, into,
		func(line conf.Line) (Rule, error) { return ParseRule(line.Args) })
}

// ParseRule reads a rule's arguments.
func ParseRule(args []string) (rule Rule, err error) {
	var bindings []string
	if len(args) > 1 && strings.EqualFold(args[0], "event") {
		rule.Events, bindings = strings.Split(args[1], "|"), args[2:]
	} else if rule.Methods, rule.Path, bindings, err = conf.MethodsAndPath(args); err != nil {
		return rule, err
	}
	rule.Bind, err = conf.Pairs(bindings)
	return rule, err
}

func (r Rule) String() string {
	if r.Events != nil {
		return "event " + strings.Join(r.Events, "|")
	}
	return strings.Join(r.Methods, "|") + " " + r.Path
}

var writeMethods = []string{"POST", "PUT", "PATCH", "DELETE", "COPY", "MOVE", "MKCOL", "PROPPATCH", "LOCK", "UNLOCK", "LINK", "UNLINK", "PURGE"}

// IsWrite reports whether a method may change something (RFC 9110 section 9.2.1).
func IsWrite(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodConnect, "QUERY", "PROPFIND", "REPORT", "SEARCH":
		return false
	}
	return true
}

// Trigger is a compiled Rule.
type Trigger struct {
	Rule
	pattern *keys.Pattern
	sources map[string]keys.Source
	kinds   keys.Kind
}

// NewTrigger compiles a rule that may bind the given params, or with nil any name.
func NewTrigger(rule Rule, params []string) (*Trigger, error) {
	t := &Trigger{Rule: rule, sources: map[string]keys.Source{}}
	allowed, err := t.compileCause()
	if err != nil {
		return nil, err
	}
	for _, name := range t.pathNames() {
		if slices.Contains(params, name) && rule.Bind[name] == "" {
			t.sources[name], _ = keys.ParseSource("{param."+name+"}", keys.FromParam, t.pathNames())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rule.Bind)) {
		if params != nil && !slices.Contains(params, name) {
			return nil, fmt.Errorf("%s binds %q, which is no param here: bind one of [%s], or leave it out", rule, name, strings.Join(params, " "))
		}
		if text := rule.Bind[name]; text != "*" || params == nil {
			if t.sources[name], err = keys.ParseSource(text, allowed|keys.FromLiteral, t.pathNames()); err != nil {
				return nil, fmt.Errorf("%s: %w", rule, err)
			}
			t.kinds |= t.sources[name].Kind()
		}
	}
	return t, nil
}

// compileCause checks the write or event, and returns what its placeholders can read.
func (t *Trigger) compileCause() (allowed keys.Kind, err error) {
	if t.Events != nil {
		if t.Path != "" || t.Methods != nil || len(t.Events) == 0 || slices.ContainsFunc(t.Events, func(name string) bool { return name == "" || strings.ContainsAny(name, "={}") }) {
			return 0, fmt.Errorf("%s: name an event's type, as in event UserChanged, and no method or path", t.Rule)
		}
		return keys.FromEvent, nil
	}
	if len(t.Methods) == 0 {
		return 0, fmt.Errorf("no method before %q: write one, as in PUT %s", t.Path, t.Path)
	}
	for _, method := range t.Methods {
		if !slices.Contains(writeMethods, method) {
			return 0, fmt.Errorf("%q is not the method of a write: use %s", method, strings.Join(writeMethods, ", "))
		}
	}
	t.pattern, err = keys.ParsePattern(t.Path)
	return keys.FromRequest | keys.FromResponse | keys.FromResponseHeader, err
}

func (t *Trigger) pathNames() []string {
	if t.pattern == nil {
		return nil
	}
	return t.pattern.Names()
}

// Sources maps each bound name to where its value comes from.
func (t *Trigger) Sources() map[string]keys.Source { return t.sources }

// Firing is a trigger that a write or an event has matched.
type Firing struct {
	*Trigger
	pathValues []string
}

// Exact matches a write that no backend could read in another way.
func (t *Trigger) Exact(r *http.Request) (Firing, bool) {
	if !slices.Contains(t.Methods, r.Method) || keys.Misleading(r.Header) {
		return Firing{}, false
	}
	values, ok := t.pattern.Exact(r.URL, nil)
	return Firing{t, values}, ok
}

// OnEvent matches an event's type.
func (t *Trigger) OnEvent(eventType string) (Firing, bool) {
	return Firing{Trigger: t}, slices.Contains(t.Events, eventType)
}

// Needs is the set of sources that the rule reads.
func (f Firing) Needs() keys.Kind { return f.kinds }

// Value reads the value that is bound to a name; bound is false if there is none.
func (f Firing) Value(name string, r *keys.Request) (value keys.Value, bound bool) {
	source, bound := f.sources[name]
	if !bound {
		return value, false
	}
	r.PathNames, r.PathValues = f.pathNames(), f.pathValues
	return r.Value(&source), true
}
