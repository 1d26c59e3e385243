package events

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func TestAStreamEntryReadsAsJSON(t *testing.T) {
	for _, c := range []struct {
		fields     []any
		path, want string
	}{
		{[]any{"data", ` {"type":"Changed"}`}, "data.type", "Changed"},
		{[]any{"data", `{"type":"Changed"`}, "data.type", ""},
		{[]any{"type", "A", "type", "B"}, "type", ""},
		{nil, "type", ""},
	} {
		entry := keys.JSONDocument([]byte(objectOf(c.fields)))
		if got := entry.Member(strings.Split(c.path, ".")...).Text; got != c.want || !entry.IsObject() {
			t.Errorf("%q at %q is %q, want %q", c.fields, c.path, got, c.want)
		}
	}
}

func FuzzAStreamFieldCannotSpoilItsEntry(f *testing.F) {
	for _, value := range []string{"7", `","type":"B`, `{"a":1},"type":"B"`, `[1,2]`, " {}", "\xff\x00"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		entry := keys.JSONDocument([]byte(objectOf([]any{"type", "A", "id", value})))
		if got := entry.Member("type"); got.Text != "A" {
			t.Fatalf("with the field %q its type is %+v", value, got)
		}
		got := entry.Member("id")
		if got.Text != value && got.JSON != strings.TrimSpace(value) && utf8.ValidString(value) {
			t.Errorf("the field %q became %+v", value, got)
		}
	})
}
