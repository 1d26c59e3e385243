package keys

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func elementsOf(r *Request, text string) string {
	var shown []string
	for _, element := range r.Value(new(must(ParseListSource(text, anyKind, nil)))).Elements() {
		shown = append(shown, show(element))
	}
	return strings.Join(shown, " ")
}

func TestAStarFindsEachElement(t *testing.T) {
	for _, c := range []struct{ path, document, want string }{
		{"a.*.id", `{"a":[{"id":1}, {"id":"x,\"y"}]}`, `1 x,"y`},
		{"a.*.id", `{"a":[{"id":1},{},7,{"id":null},{"id":[2]}]}`, "1 <missing> <missing> <null> <composite>"},
		{"a.*.id", `{"a":[]}`, ""},
		{"a.*.id", `{"a":null}`, "<missing>"},
		{"a.*.id", `{"a":{"k":{"id":1},"*":{"id":2}}}`, "<missing>"},
		{"a.*.id", `{}`, "<missing>"},
		{"a.*.id", ``, "<missing>"},
		{"a.*.id", `{"a":[{"id":1,"ID":2}]}`, "<ambiguous>"},
		{"a.*.id", `{"a":[],"a":[{"id":1}]}`, "<ambiguous>"},
		{"a.*.id", `{"a":[`, "<ambiguous>"},
		{"*", ` [1, 2] `, "1 2"},
		{"*.*", `[[1,2],[],[3]]`, "1 2 3"},
		{"*.b.*.id", `[{"b":[{"id":1},{"id":2}]},{"b":[]},{}]`, "1 2 <missing>"},
	} {
		r := postJSON(c.document)
		document := JSONDocument([]byte(c.document))
		r.Response = document
		r.Message = document
		r.Session = document
		r.SetGate("g", document)
		for _, from := range []string{"body", "response", "event", "session", "gate.g"} {
			if got := elementsOf(r, "{"+from+"."+c.path+"}"); got != c.want {
				t.Errorf("{%s.%s} of %s: got %q, want %q", from, c.path, c.document, got, c.want)
			}
		}
	}
	if got := elementsOf(postForm("a[*]=1&a[0]=2"), "{body.a.*}"); got != "<missing>" {
		t.Errorf("a form gives %q", got)
	}
}

func TestElementsHaveALimit(t *testing.T) {
	ones := func(count int) *Request { return postJSON(`{"a":[1` + strings.Repeat(",1", count-1) + "]}") }
	for _, source := range []string{"{body.a}", "{body.a.*}"} {
		if got := strings.Count(elementsOf(ones(1000), source), "1"); got != 1000 {
			t.Errorf("%s: got %d of 1000 elements", source, got)
		}
		if got := elementsOf(ones(1001), source); got != "<unknown>" {
			t.Errorf("%s: 1001 elements give %.20q", source, got)
		}
	}
}

func TestAStarIsRefusedWhereOneValueIsNeeded(t *testing.T) {
	const text = "{body.a.*.id}"
	const want = "the * in " + text + " gives many values"
	var params Params
	wantRefusal(t, text, params.Declare("id", text, "", "", FromRequest), want)
	_, err := ParseTemplate("k:"+text, &params, FromRequest)
	wantRefusal(t, text, err, want)
	for _, text := range []string{"{body.a.*.}", "{body.a[*].b}", "{body.*.#}"} {
		_, err := ParseListSource(text, FromRequest, nil)
		wantRefusal(t, text, err, "not a JSON path")
	}
}

func FuzzAStarAgreesWithIndexes(f *testing.F) {
	f.Add(`[{"a":1}, {"a":"]"}, {"b":2}, null, {"a":{"a":1.0}}]`)
	f.Fuzz(func(t *testing.T, text string) {
		var array []json.RawMessage
		if json.Unmarshal([]byte(text), &array) != nil || array == nil || len(array) > maxElements {
			return
		}
		var want []string
		for _, element := range array {
			want = append(want, show(JSONDocument(element).Member("a")))
		}
		if slices.Contains(want, "<ambiguous>") {
			return
		}
		if got := elementsOf(postJSON(text), "{body.*.a}"); got != strings.Join(want, " ") {
			t.Fatalf("%s: got %q, want %q", text, got, want)
		}
	})
}
