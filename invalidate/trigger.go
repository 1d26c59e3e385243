package invalidate

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/override"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Trigger is a compiled Rule.
type Trigger struct {
	Rule
	pattern *keys.Pattern
	sources map[string]keys.Source
	kinds   keys.Kind
}

var errNoPath = errors.New("any needs a path here, as in any /items/*: only purge_on has a fall-back")

// NewTrigger compiles a rule other than a purge_on line. It may bind the given params, or with nil any name.
func NewTrigger(rule Rule, params []string) (*Trigger, error) {
	switch {
	case rule.takesAnyMethod() && rule.Path == "":
		return nil, errNoPath
	case rule.Tables != nil:
		return nil, fmt.Errorf("%s: only purge_on follows a table", rule)
	case rule.NamesGet():
		return nil, fmt.Errorf(`%s: "GET" is only for purge_on and harmless: name a write, such as POST`, rule)
	}
	return newTrigger(rule, params, keys.ParseSource)
}

// NewPathTrigger compiles the methods and the path of a harmless line.
func NewPathTrigger(methods []string, path string) (*Trigger, error) {
	rule := Rule{Methods: methods, Path: path}
	if rule.takesAnyMethod() && path == "" {
		return nil, errNoPath
	}
	return newTrigger(rule, nil, keys.ParseSource)
}

// sourceParser decides whether a binding may have a * in its JSON path.
type sourceParser func(text string, allowed keys.Kind, params []string) (keys.Source, error)

func newTrigger(rule Rule, params []string, parse sourceParser) (*Trigger, error) {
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
			return nil, fmt.Errorf("%s binds %q, which is no param here: bind one of [%s], or leave it out",
				rule, name, strings.Join(params, " "))
		}
		if rule.Bind[name] == "*" && params != nil {
			continue
		}
		source, err := parse(rule.Bind[name], allowed|keys.FromLiteral, t.pathNames())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", rule, err)
		}
		t.sources[name] = source
		t.kinds |= source.Kind()
	}
	return t, nil
}

// compileCause checks the write or event, and returns what its placeholders can read.
func (t *Trigger) compileCause() (allowed keys.Kind, err error) {
	if t.Tables != nil {
		return keys.FromRow, t.checkTables()
	}
	if t.NamesReads() {
		return 0, errors.New("reads belongs in a purge_on outside the routes and gates, where it holds for them all")
	}
	if t.Events != nil {
		return keys.FromEvent, t.checkEvents()
	}
	if err := t.checkMethods(); err != nil {
		return 0, err
	}
	if t.Path != "" || !t.takesAnyMethod() {
		t.pattern, err = keys.ParsePattern(t.Path)
	}
	return keys.FromRequest | keys.FromResponse | keys.FromResponseHeader, err
}

func (t *Trigger) checkMethods() error {
	switch {
	case t.takesAnyMethod():
		return nil
	case len(t.Methods) == 0:
		return fmt.Errorf("no method before %q: write one, as in PUT %s", t.Path, t.Path)
	case slices.Contains(t.Methods, anyMethod):
		return errors.New("any stands for each method: write it alone")
	}
	for _, method := range t.Methods {
		if method != http.MethodGet && !slices.Contains(writeMethods, method) {
			return fmt.Errorf("%q is not the method of a write: use any, or %s",
				method, strings.Join(writeMethods, ", "))
		}
	}
	return nil
}

var tablePattern = regexp.MustCompile(`^[^.*,={}"]+(\.[^.*,={}"]+)?$`)

func (t *Trigger) checkTables() error {
	if t.Path != "" || t.Methods != nil || t.Events != nil || len(t.Tables) == 0 {
		return fmt.Errorf("%s: name a table, as in table products, and no method, path or event", t.Rule)
	}
	for _, name := range t.Tables {
		if !tablePattern.MatchString(name) && !slices.Equal(t.Tables, []string{"*"}) {
			return fmt.Errorf("%q is not a table: write NAME or SCHEMA.NAME without quotes, joined by |; or * alone",
				name)
		}
	}
	return nil
}

func (t *Trigger) checkEvents() error {
	notAType := func(name string) bool { return name == "" || strings.ContainsAny(name, "={}") }
	if t.Path != "" || t.Methods != nil || len(t.Events) == 0 || slices.ContainsFunc(t.Events, notAType) {
		return fmt.Errorf("%s: name an event's type, as in event UserChanged, and no method or path", t.Rule)
	}
	return nil
}

// hasMethod is false for a fall-back, which matches only where no other rule does.
func (t *Trigger) hasMethod(method string) bool {
	if method == http.MethodHead {
		method = http.MethodGet
	}
	return t.pattern != nil && (t.takesAnyMethod() || slices.Contains(t.Methods, method))
}

// alwaysHas reports whether a source has a value in each write that matches. The rest of a path may be empty.
func (t *Trigger) alwaysHas(source keys.Source) bool {
	if source.Kind() == keys.FromParam {
		return !strings.HasSuffix(t.Path, "*"+source.Name())
	}
	return source.Kind() == keys.FromLiteral
}

func (t *Trigger) pathNames() []string {
	if t.pattern == nil {
		return nil
	}
	return t.pattern.Names()
}

// Pattern is the rule's path pattern, or nil if it has no path.
func (t *Trigger) Pattern() *keys.Pattern { return t.pattern }

// Sources maps each bound name to where its value comes from.
func (t *Trigger) Sources() map[string]keys.Source { return t.sources }

// Firing is a trigger that a write or an event has matched.
type Firing struct {
	*Trigger
	pathValues []string
}

// Exact matches a write that no backend could read in another way.
func (t *Trigger) Exact(r *http.Request) (Firing, bool) {
	if !t.hasMethod(r.Method) || !keys.Canonical(r.URL) {
		return Firing{}, false
	}
	if keys.Misleading(r.Header) || override.InHead(r).Contradicts(r.Method) {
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
	r.PathNames = f.pathNames()
	r.PathValues = f.pathValues
	return r.Value(&source), true
}
