package invalidate_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func TestNamedGroups(t *testing.T) {
	for _, c := range []struct {
		groups, surrogate []string
		want              string
		ok                bool
	}{
		{nil, nil, "", true},
		{[]string{`"b", "a";x=1`, `"a"`}, nil, "group:a group:b", true},
		{[]string{`user:7`}, []string{"A  b", "c"}, "group:A group:b group:c group:user:7", true},
		{[]string{`"{a} b"`}, nil, "group:%7Ba%7D%20b", true},
		{nil, []string{strings.Repeat("a ", 16000)}, "group:a", true},
		{nil, []string{strings.Repeat("a ", 16001)}, "", false},
		{nil, []string{"a, b"}, "group:a group:a%2C group:b", true},
		{nil, []string{"a,b"}, "group:a group:a%2Cb group:b", true},
		{nil, []string{strings.Repeat("a, ", 2000)}, "group:a group:a%2C", true},
		{nil, []string{strings.Repeat("a,", 16001)}, "", false},
		{[]string{`"a", 7`}, nil, "", false},
		{[]string{`("a")`}, nil, "", false},
		{[]string{`"a`}, []string{"b"}, "", false},
	} {
		marks, ok := invalidate.NamedGroups(http.Header{"Cache-Groups": c.groups, "Surrogate-Key": c.surrogate}, nil)
		if got := strings.Join(marks, " "); got != c.want || ok != c.ok {
			t.Errorf("%q and %.20q: got %q, %t", c.groups, c.surrogate, got, ok)
		}
	}
}

func TestInvalidatedGroups(t *testing.T) {
	read := func(lines ...string) ([]string, bool) {
		return invalidate.InvalidatedGroups(http.Header{"Cache-Group-Invalidation": lines})
	}
	if groups, ok := read(`"a b", c`, `"d"`); !ok || !slices.Equal(groups, []string{"a b", "c", "d"}) {
		t.Errorf("got %q, %t", groups, ok)
	}
	for line, want := range map[string]bool{
		"":                               true,
		strings.Repeat("a,", 1999) + "a": true,
		"a b":                            false,
		"7":                              false,
		strings.Repeat("a,", 2000) + "a": false,
	} {
		if _, ok := read(line); ok != want {
			t.Errorf("%.20q: readable is %t", line, ok)
		}
	}
}

func TestABackendCanNameTheGroupOfATemplate(t *testing.T) {
	target := route{path: "/users/:id", key: "user:{id}", groups: []string{"team:{query.team}"}}.target(t)
	for _, team := range []string{"red", "a b", "100%", "a%20b", "{x}/y", strings.Repeat(" ", 128)} {
		want := append([]string{"route:r"}, invalidate.GroupMark("team:"+team).String())
		if got := target.MarksOf([]string{"7", team}); !slices.Equal(got, want) {
			t.Errorf("the entry carries %q, want %q", got, want)
		}
	}
	if got := target.MarksOf([]string{"7", ""}); !slices.Equal(got, []string{"route:r"}) {
		t.Errorf("without a team the entry carries %q", got)
	}
}

// A brace would change the Cluster slot of the mark's key.
func FuzzGroupMarksAreShortAndPlain(f *testing.F) {
	for _, line := range []string{`"a", b`, `"%7D"`, `%"a`, `@`, `a;b=%`, `"` + strings.Repeat("}", 5000) + `"`} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		marks, _ := invalidate.NamedGroups(http.Header{"Cache-Groups": {line}}, nil)
		for _, mark := range append(marks, invalidate.GroupMark(line).String()) {
			if len(mark) > 800 || strings.ContainsAny(mark, "{}") {
				t.Errorf("%q has the mark %q", line, mark)
			}
		}
	})
}
