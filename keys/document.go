package keys

import (
	"cmp"
	"mime"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
)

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
	parsed := JSONDocument(data)
	if !isForm(contentType) || parsed == nil {
		return parsed
	}
	// Backends differ on JSON that is labelled as a form.
	form, err := url.ParseQuery(string(data))
	if err != nil || parsed.json.IsObject() {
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

// at is Member for the path of a source. With a * in it, the value is an array of all that it finds.
func (d *Document) at(path jsonpath.Path) Value {
	switch {
	case d == nil || d.fault != Missing || !slices.Contains(path, jsonpath.Every):
		return d.Member(path...)
	case d.form != nil:
		return Value{}
	}
	var elements []string
	state := Composite
	path.Each(d.json, func(found gjson.Result, ambiguous bool) bool {
		switch {
		case ambiguous:
			state = Ambiguous
		case len(elements) == maxElements:
			state = Unknown
		default:
			elements = append(elements, cmp.Or(found.Raw, `""`)) // an empty string reads as Missing
		}
		return state == Composite
	})
	if state != Composite {
		return Value{State: state}
	}
	return Value{JSON: "[" + strings.Join(elements, ",") + "]", State: Composite}
}

// formMember reads a.b from a field named a.b or a[b].
func (d *Document) formMember(path []string) Value {
	texts := d.form[strings.Join(path, ".")]
	if len(path) > 1 {
		bracketed := path[0] + "[" + strings.Join(path[1:], "][") + "]"
		texts = slices.Concat(texts, d.form[bracketed])
	}
	return oneOf(texts)
}

// IsObject reports whether the document is a readable JSON object.
func (d *Document) IsObject() bool { return d != nil && d.json.IsObject() }
