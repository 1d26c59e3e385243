package readset

import (
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func itemsOf(lines ...string) string {
	return strings.Join(Items(invalidate.Spell(Marks("site", Parse(lines)))), " ")
}

func TestParse(t *testing.T) {
	for header, want := range map[string]string{
		"authors":                              "authors",
		"a, b:id=6b86b273.D4735E3A":            "a b:id=6b86b273 b:id=d4735e3a",
		"a,\tb ":                               "a b",
		"We%20ird:caf%C3%A9=6b86b273, a%2Eb":   "We ird:café=6b86b273 a.b",
		"a, *":                                 "*",
		"":                                     "*",
		"a,,b":                                 "*",
		"a b":                                  "*",
		"public.a":                             "*",
		`"a"`:                                  "*",
		"a%zz":                                 "*",
		"a:id":                                 "*",
		"a:id=":                                "*",
		"a:id=12":                              "*",
		"a:id=6b86b273.":                       "*",
		"a:id=6b86b2731":                       "*",
		"a:=6b86b273":                          "*",
		strings.Repeat("a", maxHeaderBytes+1):  "*",
		strings.Repeat("a,", 2001) + "too_far": "*",
	} {
		if got := itemsOf(header); got != want {
			t.Errorf("%.50q: got %q, want %q", header, got, want)
		}
	}
	if got := itemsOf("a", "b"); got != "a b" {
		t.Errorf("two lines: got %q", got)
	}
	if got := itemsOf(); got != "*" {
		t.Errorf("no header: got %q", got)
	}
}

func TestARowsTagIsTheOneThatItsHashNames(t *testing.T) {
	if tags := Parse([]string{"a:id=6b86b273"}); !slices.Contains(tags, Value("a", "id", []byte("1"))) {
		t.Errorf("got %v", tags)
	}
}

// Each header must give an entry something that a change can purge it by, and a row the tags that it can widen to.
func FuzzParse(f *testing.F) {
	f.Add("a, b:id=6b86b273.d4735e3a")
	f.Add("a%3Ab:c%3D=00000000")
	f.Fuzz(func(t *testing.T, header string) {
		tags := Parse([]string{header})
		if len(tags) == 0 || len(tags) > invalidate.MaxGroups {
			t.Fatalf("%d tags", len(tags))
		}
		for _, tag := range tags {
			if tag.column != "" && !slices.Contains(tags, Tag{name: tag.column}) {
				t.Errorf("%v lacks its column", tag)
			}
		}
	})
}
