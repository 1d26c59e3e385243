package invalidate

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestParseEvent(t *testing.T) {
	for _, c := range []struct{ path, text, want string }{
		{"", ` {"id":1,"type":"Ch\u0061nged"}`, "Changed"},
		{"", `{"type":7}`, "7"},
		{"meta.kind", `{"type":"Other","meta":{"kind":"Changed"}}`, "Changed"},
		{"data.type", objectOf([]any{"data", ` {"type":"Changed"}`}), "Changed"},
		{"data.type", objectOf([]any{"data", `{"type":"Changed"`}), ""},
		{"", objectOf([]any{"type", "A", "type", "B"}), ""},
		{"", objectOf(nil), ""},
		{"", `{"type":""}`, ""},
		{"", `{"type":null}`, ""},
		{"", `{"type":["Changed"]}`, ""},
		{"", `{"type":"Changed"}{}`, ""},
		{"0", `["Changed"]`, ""},
	} {
		event, err := Source{Type: c.path}.Parse([]byte(c.text))
		if event.Type != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s at %q is %q, %v; want %q", c.text, c.path, event.Type, err, c.want)
		}
	}
}

func FuzzParseEvent(f *testing.F) {
	for _, text := range []string{`{"type":"A"}`, `{"type":"A"`, `{"Type":"B","type":"A"}`, "", "null", "\xff"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		event, err := Source{}.Parse([]byte(text))
		var members map[string]json.RawMessage
		if err == nil && (json.Unmarshal([]byte(text), &members) != nil || members["type"] == nil || event.Type == "") {
			t.Errorf("%q passes for the event %q", text, event.Type)
		}
	})
}

func FuzzAStreamFieldCannotSpoilItsEntry(f *testing.F) {
	for _, value := range []string{"7", `","type":"B`, `{"a":1},"type":"B"`, `[1,2]`, " {}", "\xff\x00"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		event, err := Source{}.Parse([]byte(objectOf([]any{"type", "A", "id", value})))
		if err != nil || event.Type != "A" {
			t.Fatalf("with the field %q it is %q, %v", value, event.Type, err)
		}
		if got := event.Members.Member("id"); got.Text != value && got.JSON != strings.TrimSpace(value) && utf8.ValidString(value) {
			t.Errorf("the field %q became %+v", value, got)
		}
	})
}
