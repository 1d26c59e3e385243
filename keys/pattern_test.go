package keys

import (
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestPatternMatches(t *testing.T) {
	const no = "no match"
	spell := func(values []string, ok bool) string {
		if !ok {
			return no
		}
		return strings.Join(values, "|")
	}
	for _, c := range []struct{ pattern, path, exact, generous string }{
		{"/", "/", "", ""},
		{"/", "/a", no, no},
		{"*", "/any/thing", "", ""},
		{"/users/:id", "/users/7", "7", "7"},
		{"/users/:id", "/users/a%20b", "a b", "a b"},
		{"/users/:id", "/users/%252F", "%2F", "%2F"},
		{"/users/:id", "/users/", no, no},
		{"/users/:id", "/users/7/posts", no, no},
		{"/users/:id", "/%75sers/7", "7", "7"},
		{"/users/:id", "/USERS/Ann", no, "Ann"},
		{"/users/:id", "/users/7/", no, "7"},
		{"/users/:id", "//users//7", no, "7"},
		{"/users/:id", "/x/../users/./7", no, "7"},
		{"/users/:id", "/users%2F7", no, "7"},
		{"/users/:id", "/users/a%2fb", "a/b", "a/b"},
		{"/users/:id", "/users/https%3A%2F%2Fa.test%2F", "https://a.test/", "https://a.test/"},
		{"/users/:id", "/users/a%2Fb/", no, "a/b"},
		{"/users/:id", "/USERS/a%2Fb", no, "a/b"},
		{"/users/:id", "//users/a%2Fb", no, "a/b"},
		{"/users/:id", "/users/..%2Fadmin", no, "../admin"},
		{"/users/:id", "/users/a%2Fb{", no, no},
		{"/users/:id/*rest", "/users/a%2Fb/c/d", "a/b|c/d", "a|b/c/d"},
		{"/users/:id/*rest", "/users/a/c%2Fd", no, "a|c/d"},
		{"/users/:a/:b", "/users/a%2Fb", no, "a|b"},
		{"/users/:id", "/users/%2E%2E", no, ".."},
		{"/users/", "/users/", "", ""},
		{"/users/", "/users", no, ""},
		{"/:a/to/:b", "/1/to/2", "1|2", "1|2"},
		{"/files/*name", "/files/a/b.txt", "a/b.txt", "a/b.txt"},
		{"/files/*name", "/files/a/", "a", "a"},
		{"/files/*name", "/files/", "", ""},
		{"/files/*name", "/files", "", ""},
		{"/files/*", "/filesystem", no, no},
		{"/caf%C3%A9", "/café", "", ""},
		{"/books:search", "/books:search", "", ""},
	} {
		p := must(ParsePattern(c.pattern))
		u := must(url.ParseRequestURI(c.path))
		if exact, generous := spell(p.Exact(u, nil)), spell(p.Generous(u)); exact != c.exact || generous != c.generous {
			t.Errorf("%s on %s: exact %q, generous %q; want %q, %q",
				c.pattern, c.path, exact, generous, c.exact, c.generous)
		}
	}
}

func TestPatternRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                       "must start with a slash",
		"users/:id":              "must start with a slash",
		"/users/{id}":            "write :name",
		"/users?id=1":            "a param line",
		"/users/:":               "not a param name",
		"/users/:id.json":        `"id.json" is not a param name`,
		"/:id/*id":               `"id" occurs twice`,
		"/*/posts":               "whole last segment",
		"/api*":                  "whole last segment",
		"/files/*/":              "whole last segment",
		"//":                     "not canonical",
		"/a//b":                  "not canonical",
		"/a/../b":                "not canonical",
		"/a%2Fb":                 "not canonical",
		"/100%":                  "not canonical",
		strings.Repeat("/a", 33): "more than 32 segments",
	} {
		_, err := ParsePattern(text)
		wantRefusal(t, text, err, want)
	}
}

func TestPatternRelations(t *testing.T) {
	for _, c := range []struct {
		a, b           string
		twin, overlaps bool
	}{
		{"/a/:x", "/a/:y/", true, true},
		{"/a/:x", "/a/b", false, true},
		{"/a/:x", "/A/:x", false, true},
		{"/a/*", "/a", false, true},
		{"/a/*", "/:x/b/c", false, true},
		{"/a/b/*", "/a", false, false},
		{"/a/:x", "/b/:x", false, false},
		{"/a", "/a/:x", false, false},
	} {
		a := must(ParsePattern(c.a))
		b := must(ParsePattern(c.b))
		if a.Twin(b) != c.twin || b.Twin(a) != c.twin || a.Overlaps(b) != c.overlaps || b.Overlaps(a) != c.overlaps {
			t.Errorf("%s and %s: want twin %t, overlaps %t", c.a, c.b, c.twin, c.overlaps)
		}
	}
}

func hasReading(readings [][]string, values []string) bool {
	return slices.ContainsFunc(readings, func(reading []string) bool { return slices.Equal(reading, values) })
}

// checkTable holds the table, Exact and Overlaps to what trying each pattern with Generous finds.
func checkTable(t *testing.T, texts []string, path string) {
	u, err := url.ParseRequestURI(path)
	if err != nil {
		return
	}
	var table Table
	var patterns, matched []*Pattern
	for _, text := range texts {
		if p, err := ParsePattern(text); err == nil {
			table.Add(p)
			patterns = append(patterns, p)
		}
	}
	candidates := table.Candidates(u, nil)
	if !slices.IsSorted(candidates) {
		t.Fatalf("%q on %s: candidates %v are out of order", texts, path, candidates)
	}
	for i, p := range patterns {
		values, matches := p.Generous(u)
		if listed := slices.Contains(candidates, i); matches && !listed || matches && len(values) != len(p.Names()) {
			t.Fatalf("%s on %s: values %q, candidate %t", p, path, values, listed)
		}
		if exact, ok := p.Exact(u, nil); ok && !hasReading(p.Readings(u), exact) {
			t.Fatalf("%s on %s: a read finds %q, a purge %q", p, path, exact, p.Readings(u))
		}
		if matches && Canonical(u) {
			matched = append(matched, p)
			if !p.Overlaps(matched[0]) {
				t.Fatalf("%s and %s both match %s, but do not overlap", p, matched[0], path)
			}
		}
	}
}

func TestTableAgreesWithTryingEachPattern(t *testing.T) {
	random := seeded()
	for range 5000 {
		var texts []string
		for range 8 {
			texts = append(texts, "/"+strings.Join(some(random, 3, "a", "B", "ς", ":x", ":y", "*", "*z", ""), "/"))
		}
		checkTable(t,
			texts, "/"+strings.Join(some(random, 4, "a", "a", "A", "b", "B", "Σ", "%61", "a%2Fb", "..", ""), "/"))
	}
}

func TestTableLeavesOutWhatCannotMatch(t *testing.T) {
	var table Table
	for _, text := range []string{"/users/:id", "/posts/:id", "/*", "/users/me", "/users", "/users/:id/posts"} {
		table.Add(must(ParsePattern(text)))
	}
	if got := table.Candidates(&url.URL{Path: "/Users/me/"}, nil); !slices.Equal(got, []int{0, 2, 3}) {
		t.Errorf("got %v, want [0 2 3]", got)
	}
}

func FuzzTable(f *testing.F) {
	f.Add("/users/:id", "/users/*rest", "/USERS/7/")
	f.Add("/οδος", "/:a/b/", "/ΟΔΟΣ")
	f.Add("/", "*", "/a/..%2F")
	f.Fuzz(func(t *testing.T, a, b, path string) { checkTable(t, []string{a, b}, path) })
}
