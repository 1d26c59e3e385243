package invalidate

import (
	"net/http"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
)

// Rule names a write, an event or a table, and binds params to its values.
type Rule struct {
	// The methods and path pattern of a write. The one method "ANY" stands for each;
	// with no path it is the fall-back, for the writes that no other rule matches.
	// In purge_on, "GET" makes each GET and HEAD of the path a write.
	Methods []string `json:"methods,omitempty"`
	Path    string   `json:"path,omitempty"`
	// Or else the types of an event.
	Events []string `json:"events,omitempty"`
	// Or else tables of the database, as name or schema.name. "*" alone is the fall-back for tables.
	Tables []string `json:"tables,omitempty"`
	// Or else, outside the routes, tables whose changes purge only what read them, and the exceptions among them.
	// A * in a name is any text. It brings the fall-back for tables with it.
	Reads  []string `json:"reads,omitempty"`
	Except []string `json:"except,omitempty"`
	// A placeholder or a literal for each param, or "*" for any value. A param
	// that is not here takes the value of the write's path param of its name.
	Bind map[string]string `json:"bind,omitempty"`
}

// RuleOption is a Caddyfile word whose arguments are a rule.
func RuleOption(into *[]Rule) conf.Option {
	const usage = "METHODS PATH [NAME=VALUE...], or event TYPE [NAME=VALUE...]"
	option := conf.Each(usage, 2, into, func(line conf.Line) (Rule, error) { return ParseRule(line.Args) })
	option.Alone = anyMethod
	return option
}

// ParseRule reads a rule's arguments.
func ParseRule(args []string) (rule Rule, err error) {
	var bindings []string
	switch {
	case len(args) > 1 && strings.EqualFold(args[0], "event"):
		rule.Events = strings.Split(args[1], "|")
		bindings = args[2:]
	case len(args) > 1 && strings.EqualFold(args[0], "table"):
		rule.Tables = strings.Split(args[1], "|")
		bindings = args[2:]
	case len(args) > 0 && strings.EqualFold(args[0], "reads"):
		return parseReads(args[1:]), nil
	case isFallBack(args):
		rule.Methods = []string{anyMethod}
		bindings = args[1:]
	default:
		if rule.Methods, rule.Path, bindings, err = conf.MethodsAndPath(args); err != nil {
			return rule, err
		}
	}
	rule.Bind, err = conf.Pairs(bindings)
	return rule, err
}

func parseReads(args []string) Rule {
	rule := Rule{Reads: []string{}}
	names := &rule.Reads
	for _, arg := range args {
		if strings.EqualFold(arg, "except") && rule.Except == nil {
			rule.Except = []string{}
			names = &rule.Except
		} else {
			*names = append(*names, strings.Split(arg, "|")...)
		}
	}
	return rule
}

// NamesReads reports whether the rule is a purge_on reads line.
func (r Rule) NamesReads() bool { return r.Reads != nil || r.Except != nil }

// isFallBack reports whether the arguments are "any" and bindings, whose values may hold a slash.
func isFallBack(args []string) bool {
	if len(args) == 0 || !strings.EqualFold(args[0], anyMethod) {
		return false
	}
	return len(args) == 1 || strings.Contains(args[1], "=") && !strings.HasPrefix(args[1], "/")
}

func (r Rule) takesAnyMethod() bool {
	return len(r.Methods) == 1 && strings.EqualFold(r.Methods[0], anyMethod)
}

// NamesGet reports whether GET is among the rule's methods. "ANY" does not name it.
func (r Rule) NamesGet() bool { return slices.Contains(r.Methods, http.MethodGet) }

func (r Rule) String() string {
	if r.Events != nil {
		return "event " + strings.Join(r.Events, "|")
	}
	if r.Except != nil {
		return "reads " + strings.Join(r.Reads, " ") + " except " + strings.Join(r.Except, " ")
	}
	if r.Reads != nil {
		return "reads " + strings.Join(r.Reads, " ")
	}
	if r.Tables != nil {
		return "table " + strings.Join(r.Tables, "|")
	}
	if r.takesAnyMethod() {
		return strings.TrimSpace("any " + r.Path)
	}
	return strings.Join(r.Methods, "|") + " " + r.Path
}

const anyMethod = "ANY"

var writeMethods = []string{
	"POST", "PUT", "PATCH", "DELETE", "COPY", "MOVE", "MKCOL", "PROPPATCH", "LOCK", "UNLOCK", "LINK", "UNLINK", "PURGE",
}

// IsWrite reports whether a method may change something (RFC 9110 section 9.2.1).
func IsWrite(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodConnect,
		"QUERY", "PROPFIND", "REPORT", "SEARCH":
		return false
	}
	return true
}
