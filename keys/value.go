package keys

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
)

const maxElements = 1000

// State says whether a placeholder has a usable value, or why not.
type State uint8

// The states of a Value.
const (
	Missing   State = iota // absent or empty
	Present                // Text holds it
	Null                   // JSON null
	Composite              // JSON with no one spelling as text: an array, an object, 7.0
	Ambiguous              // repeated, or in a document that is broken
	Unknown                // its source could not be read, or is past a limit
)

// Value is what a placeholder stands for in one request.
type Value struct {
	Text  string
	JSON  string // as written, if it came from JSON
	State State
}

// Text makes a Value of plain text.
func Text(text string) Value {
	if text == "" {
		return Value{}
	}
	return Value{Text: text, State: Present}
}

func oneOf(texts []string) Value {
	switch len(texts) {
	case 0:
		return Value{}
	case 1:
		return Text(texts[0])
	}
	return Value{State: Ambiguous}
}

func fromJSON(found gjson.Result) Value {
	switch {
	case !found.Exists():
		return Value{}
	case found.Type == gjson.Null:
		return Value{State: Null}
	case found.Type == gjson.JSON || found.Type == gjson.Number && !plainNumber(found):
		return Value{JSON: found.Raw, State: Composite}
	}
	value := Text(jsonpath.Text(found))
	value.JSON = found.Raw
	return value
}

func plainNumber(n gjson.Result) bool {
	return !strings.ContainsAny(n.Raw, ".eE") || n.Raw == strconv.FormatFloat(n.Num, 'f', -1, 64)
}

// Elements lists the values of a JSON array; any other value is its own one element.
// An array of more than 1,000 has one element, which is Unknown.
func (v Value) Elements() []Value {
	if !strings.HasPrefix(v.JSON, "[") {
		return []Value{v}
	}
	var values []Value
	for _, element := range gjson.Parse(v.JSON).ForEach {
		if len(values) == maxElements {
			return []Value{{State: Unknown}}
		}
		values = append(values, fromJSON(element))
	}
	return values
}
