package keys

import (
	"mime"
	"net/url"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/jsonpath"
)

// State says whether a placeholder has a usable value, or why not.
type State uint8

// The states of a Value.
const (
	Missing   State = iota // absent or empty
	Present                // Text holds it
	Null                   // JSON null
	Composite              // JSON with no one spelling as text: an array, an object, 7.0
	Ambiguous              // repeated, or in a document that is broken
	Unknown                // its source could not be read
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
func (v Value) Elements() []Value {
	if !strings.HasPrefix(v.JSON, "[") {
		return []Value{v}
	}
	var values []Value
	for _, element := range gjson.Parse(v.JSON).ForEach {
		values = append(values, fromJSON(element))
	}
	return values
}

// Document is a body, event or record that placeholders read members of.
// A nil Document has no members.
type Document struct {
	json  gjson.Result
	form  url.Values
	fault State // what every member is, unless Missing
}

// JSONDocument reads data as JSON. If it is broken, every member is ambiguous.
func JSONDocument(data []byte) *Document {
	if len(data) == 0 {
		return nil
	}
	if parsed, ok := jsonpath.Document(data); ok {
		return &Document{json: parsed}
	}
	return &Document{fault: Ambiguous}
}

// UnknownDocument stands for one that could not be read.
func UnknownDocument() *Document { return &Document{fault: Unknown} }

// AmbiguousDocument stands for one of several.
func AmbiguousDocument() *Document { return &Document{fault: Ambiguous} }

func bodyDocument(contentType string, data []byte) *Document {
	asJSON := JSONDocument(data)
	if !isForm(contentType) || asJSON == nil {
		return asJSON
	}
	// Backends differ on JSON that is labelled as a form.
	form, err := url.ParseQuery(string(data))
	if err != nil || asJSON.json.IsObject() {
		return &Document{fault: Ambiguous}
	}
	return &Document{form: form}
}

func mediaType(contentType string) string {
	name, _, _ := mime.ParseMediaType(contentType)
	return name
}

func isForm(contentType string) bool {
	return mediaType(contentType) == "application/x-www-form-urlencoded"
}

func isJSON(contentType string) bool {
	name := mediaType(contentType)
	return name == "application/json" || strings.HasSuffix(name, "+json")
}

// Member returns the value at a path of member names.
func (d *Document) Member(path ...string) Value {
	switch {
	case d == nil:
		return Value{}
	case d.fault != Missing:
		return Value{State: d.fault}
	case d.form != nil:
		return d.formMember(path)
	}
	found, ambiguous := jsonpath.Path(path).Find(d.json)
	if ambiguous {
		return Value{State: Ambiguous}
	}
	return fromJSON(found)
}

// formMember reads a.b from a field named a.b or a[b].
func (d *Document) formMember(path []string) Value {
	texts := d.form[strings.Join(path, ".")]
	if len(path) > 1 {
		texts = append(texts[:len(texts):len(texts)], d.form[path[0]+"["+strings.Join(path[1:], "][")+"]"]...)
	}
	return oneOf(texts)
}

// IsObject reports whether the document is a readable JSON object.
func (d *Document) IsObject() bool { return d != nil && d.json.IsObject() }
