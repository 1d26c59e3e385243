package invalidate_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// spellings holds, in each row, values that one purge takes together. No two rows share a purge.
var spellings = [][]string{
	{"7", "07", "0007"}, {"-7", "-07"}, {"70"}, {"0", "000"}, {"ann", "Ann", "ANN"}, {"é", "É"}, {"σ", "ς", "Σ"},
	{"a7"}, {"a07", "0A07"}, {strings.Repeat("a", 200), strings.Repeat("A", 200)},
}

func TestAPurgeTakesEachSpellingOfItsValues(t *testing.T) {
	byKey := route{path: "/u/:id/:page", key: "u:{id}:{page}"}.target(t, "PUT /w/:id page=1")
	byParams := route{path: "/u/:id/:page", key: "u:{id}:{page}"}.target(t, "PUT /w/:id")
	for name, target := range map[string]*invalidate.Target{"key": byKey, "params": byParams} {
		for _, row := range spellings {
			for _, written := range row {
				purge := write{line: "PUT /w/" + url.PathEscape(written)}.purge(target)
				for _, read := range slices.Concat(spellings...) {
					values := []string{read, "1"}
					got := purge.Covers(target.KeyOf(values), target.MarksOf(values))
					if want := slices.Contains(row, read); got != want {
						t.Errorf("by %s, a purge of %.9q takes %.9q: %t, want %t", name, written, read, got, want)
					}
				}
			}
		}
	}
}

func TestAPurgeTakesEachSpellingOfAParamFromTheResponse(t *testing.T) {
	target := route{path: "/shelves/:name", key: "s:{name}"}.target(t)
	must(t, target.Params.Declare("book", "{response.id}", "", "", keys.FromResponse))
	_, err := target.AddRule(invalidate.Rule{Methods: []string{"PUT"}, Path: "/books/:book"})
	must(t, err)
	groups := target.GroupsOf([]string{"a", ""}, keys.JSONDocument([]byte(`{"id":"Dune"}`)))
	for book, want := range map[string]bool{"Dune": true, "dune": true, "DUNE": true, "emma": false} {
		if got := (write{line: "PUT /books/" + book}).purge(target).Covers("", groups); got != want {
			t.Errorf("a purge of %s takes the entry: %t, want %t", book, got, want)
		}
	}
}

func TestAPlainSpellingHasNoFurtherMarks(t *testing.T) {
	target := route{path: "/u/:id/:page", key: "u:{id}:{page}"}.target(t, "PUT /w/:id")
	for id, want := range map[string]string{
		"ann": "route:r part:r:id=ann",
		"Ann": "route:r part:r:id=Ann spelling:u:ann:1 part:r:id=ann",
	} {
		if got := strings.Join(target.MarksOf([]string{id, "1"}), " "); got != want {
			t.Errorf("%s has the marks %q, want %q", id, got, want)
		}
	}
}
