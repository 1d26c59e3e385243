package policy

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
)

// Condition is a test of a JSON body, for backends that fail with a 200.
type Condition struct {
	path     jsonpath.Path
	value    string
	compares bool
	negated  bool
}

// ParseCondition reads PATH=V, PATH!=V, PATH or !PATH.
func ParseCondition(text string) (c Condition, err error) {
	var path string
	path, c.value, c.compares = strings.Cut(text, "=")
	if c.compares {
		path, c.negated = strings.CutSuffix(path, "!")
	} else {
		path, c.negated = strings.CutPrefix(path, "!")
	}
	if path == "" || strings.ContainsAny(path, "! <>") || strings.HasPrefix(c.value, "=") {
		return c, fmt.Errorf("%q is not a test: write PATH=V, PATH!=V, PATH or !PATH, "+
			"with no spaces around the sign", text)
	}
	if strings.HasPrefix(c.value, `"`) || strings.HasPrefix(c.value, "'") {
		return c, fmt.Errorf("%s would compare the quotes too: leave them out, or put them around the whole test",
			text)
	}
	c.path, err = jsonpath.Parse(path)
	return c, err
}

// holds takes a bare PATH to ask for a member that is there and not null, false or "".
func (c *Condition) holds(document gjson.Result) bool {
	found, _ := c.path.Find(document)
	if c.compares {
		return (found.Exists() && jsonpath.Text(found) == c.value) != c.negated
	}
	return (found.Type != gjson.Null && found.Type != gjson.False && jsonpath.Text(found) != "") != c.negated
}

// FailsCondition reports whether a success is a failure by store_if. A body that is not JSON fails every test.
func (r *Rules) FailsCondition(status int, body []byte) bool {
	if len(r.StoreIf) == 0 || status >= 300 || status == http.StatusNoContent {
		return false
	}
	document, valid := jsonpath.Document(body)
	for i := range r.StoreIf {
		if !valid || !r.StoreIf[i].holds(document) {
			return true
		}
	}
	return false
}
