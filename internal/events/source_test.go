package events

import (
	"encoding/json"
	"testing"
)

func TestParseEvent(t *testing.T) {
	for _, c := range []struct{ path, text, want string }{
		{"", ` {"id":1,"type":"Ch\u0061nged"}`, "Changed"},
		{"", `{"type":7}`, "7"},
		{"meta.kind", `{"type":"Other","meta":{"kind":"Changed"}}`, "Changed"},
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
