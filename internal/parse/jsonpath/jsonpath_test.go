package jsonpath

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Path{
		"":               nil,
		"a":              {"a"},
		"data.items.0":   {"data", "items", "0"},
		"$ref.@id.#text": {"$ref", "@id", "#text"},
		"ids[]":          {"ids[]"},
	} {
		if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range []string{".", ".a", "a.", "a..b", "{a}", "$.a", "a[0]", "a[*].b", "a.*.b", "a.#"} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), strconv.Quote(text)) {
			t.Errorf("%q: got error %v", text, err)
		}
	}
}

func TestFind(t *testing.T) {
	for _, c := range []struct {
		document, path, want string
		ambiguous            bool
	}{
		{` [1, 2] `, "", "[1, 2]", false},
		{`{"a":{"b":"x\ty"}}`, "a.b", "x\ty", false},
		{`{"\u0061":1.50}`, "a", "1.50", false},
		{`{"a":[{"b":1}, {"b":2}]}`, "a.1.b", "2", false},
		{`{"0":null}`, "0", "null", false},
		{`{"a*":1,"ab":2}`, "a*", "1", false},
		{`[1]`, "1", "", false},
		{`[1]`, "-1", "", false},
		{`[1]`, "a", "", false},
		{`{"a":"{\"b\":1}"}`, "a.b", "", false},
		{`{"A":1}`, "a", "", false},
		{`{"b":1,"b":2,"a":3}`, "a", "3", false},
		{`{"a":1,"a":2}`, "a", "2", true},
		{`{"a":1,"A":2}`, "a", "1", true},
		{`{"a":{},"a":{"b":2}}`, "a.b", "2", true},
	} {
		document, _ := Document([]byte(c.document))
		path, _ := Parse(c.path)
		if found, ambiguous := path.Find(document); Text(found) != c.want || ambiguous != c.ambiguous {
			t.Errorf("%s in %s: got %q, %t; want %q, %t",
				c.path, c.document, Text(found), ambiguous, c.want, c.ambiguous)
		}
	}
}

func TestDocumentMustBeWhole(t *testing.T) {
	for _, text := range []string{"", `{"a":1`, `{"a":1}{}`, `{"a":1,}`, `{a:1}`, "NaN", "\ufeff{}"} {
		if _, ok := Document([]byte(text)); ok {
			t.Errorf("%q passes", text)
		}
	}
}

// reference finds a member's own text with encoding/json.
func reference(raw json.RawMessage, name string) json.RawMessage {
	var object map[string]json.RawMessage
	var array []json.RawMessage
	index, err := strconv.Atoi(name)
	if err == nil && json.Unmarshal(raw, &array) == nil && index >= 0 && index < len(array) {
		return array[index]
	}
	_ = json.Unmarshal(raw, &object) // any other value has no members
	return object[name]
}

func FuzzFindAndAround(f *testing.F) {
	f.Add(` {"a" : [ 1, {"b":"]"} , [ ] ], "c":2} `, "a.1")
	f.Add(`{"a":1,"a":{"b":-0.5e1}}`, "a.b")
	f.Add("\n[[],true]\n", "")
	f.Fuzz(func(t *testing.T, text, dotted string) {
		document, valid := Document([]byte(text))
		path, err := Parse(dotted)
		// The two parsers mend broken Unicode in different ways.
		if !valid || err != nil || strings.ContainsRune(dotted, '\uFFFD') ||
			strings.Contains(strings.ToLower(text), `\ud`) {
			return
		}
		want := json.RawMessage(strings.TrimSpace(text))
		for _, name := range path {
			want = reference(want, name)
		}
		found, _ := path.Find(document)
		if got := strings.TrimSpace(found.Raw); got != string(want) {
			t.Fatalf("%s in %s: got %s, want %s", dotted, text, got, want)
		}
		if before, after := Around([]byte(text), found); string(before)+string(want)+string(after) != text {
			t.Fatalf("%s in %s: it is not between %q and %q", dotted, text, before, after)
		}
	})
}
