package verify

import (
	"fmt"
	"strings"
	"testing"
)

func TestChangedPaths(t *testing.T) {
	nested := func(value string) string { return strings.Repeat(`{"a":`, 50) + value + strings.Repeat("}", 50) }
	for _, c := range []struct{ held, fetched, ignore, want string }{
		{`{"a":1,"b":{"c":2,"d":3}}`, `{"b": {"d":4, "c":2}, "a":1}`, "", "b.d"},
		{`{"rows":[{"n":1},{"n":2}]}`, `{"rows":[{"n":3},{"n":4}]}`, "", "rows.*.n"},
		{`{"rows":[{"n":1}]}`, `{"rows":[{"n":0},{"n":1}]}`, "", "rows"},
		{`{"gone":1,"kind":[]}`, `{"kind":{},"new":null}`, "", "gone kind new"},
		{`{"by":{"ann@example.com":1,"u42":1,"ann.lee":1}}`, `{"by":{"\u001b[2J":1}}`, "", "by.*"},
		{`{"meta":{"at":1},"v":1}`, `{"meta":{"at":2},"v":2}`, "meta.a*", "v"},
		{`[{"at":1,"v":1}]`, `[{"at":2,"v":2}]`, "*.at", "*.v"},
		{`[1]`, `[1,2]`, "", "(body)"},
		{`"one"`, `"two"`, "", "(body)"},
		{`<p>one`, `{"v":2}`, "", "(body)"},
		{nested("1"), nested("2"), "", "a" + strings.Repeat(".a", maxDepth-1)},
	} {
		paths := changedPaths([]byte(c.held), []byte(c.fetched), strings.Fields(c.ignore))
		if got := strings.Join(paths, " "); got != c.want {
			t.Errorf("%s against %s: got %q, want %q", c.held, c.fetched, got, c.want)
		}
	}
}

func TestChangedPathsAreFew(t *testing.T) {
	var members []string
	for name := 'a'; name <= 'z'; name++ {
		members = append(members, fmt.Sprintf(`"%c":1`, name))
	}
	fetched := "{" + strings.Join(members, ",") + "}"
	if paths := changedPaths([]byte("{}"), []byte(fetched), nil); len(paths) != maxPaths {
		t.Errorf("got %q", paths)
	}
}

func FuzzChangedPathsAreFewAndPlain(f *testing.F) {
	f.Add([]byte(`{"a":[1,{"b":2}]}`), []byte(`{"a":[1,{"b\n":3}]}`))
	f.Fuzz(func(t *testing.T, held, fetched []byte) {
		paths := changedPaths(held, fetched, nil)
		if len(paths) == 0 || len(paths) > maxPaths || strings.ContainsAny(strings.Join(paths, ""), " \n\"{@") {
			t.Errorf("got %q", paths)
		}
	})
}
