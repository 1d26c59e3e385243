package invalidate

import (
	"net/http"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/conf"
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
		rule.Events = strings.Split(args[1], "|")
		bindings = args[2:]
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
