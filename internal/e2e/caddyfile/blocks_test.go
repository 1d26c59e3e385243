package caddyfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// blocks maps what an error calls each block to a Caddyfile with a line in it.
var blocks = map[string]string{
	"the global option redis_cache":  "{ ; redis_cache { ; %s ; } ; }",
	"the global option's tls block":  "{ ; redis_cache { ; tls { ; %s ; } ; } ; }",
	"a site's redis_cache directive": ":80 { ; redis_cache { ; %s ; } ; }",
	"a route block":                  ":80 { ; redis_cache { ; route /a { ; %s ; } ; } ; }",
	"a route's personal block":       ":80 { ; redis_cache { ; route /a { ; personal { ; %s ; } ; } ; } ; }",
	"a route's filter block":         ":80 { ; redis_cache { ; route /a { ; filter { ; %s ; } ; } ; } ; }",
	"a route's prefetch block":       ":80 { ; redis_cache { ; route /a { ; prefetch { ; %s ; } ; } ; } ; }",
	"a gate block":                   ":80 { ; redis_cache { ; gate g { ; %s ; } ; } ; }",
	"the session block":              ":80 { ; redis_cache { ; session { ; %s ; } ; } ; }",
}

var wordList = regexp.MustCompile(`write one of (.*?), at Caddyfile:\d+`)

func errorIn(t *testing.T, block, line string) string {
	t.Helper()
	_, err := adapt(strings.ReplaceAll(fmt.Sprintf(blocks[block], line), " ; ", "\n"))
	if err == nil {
		t.Fatalf("%s takes %q", block, line)
	}
	return err.Error()
}

// The words come from the parsers' own errors, so this fails for one that conf's list of homes lacks.
func TestAWordInTheWrongBlockIsToldWhereItBelongs(t *testing.T) {
	wordsOf := map[string][]string{}
	for block := range blocks {
		listed := wordList.FindStringSubmatch(errorIn(t, block, "nonsense"))
		if listed == nil {
			t.Fatalf("%s does not list its words", block)
		}
		wordsOf[block] = strings.Split(listed[1], ", ")
	}
	for home, words := range wordsOf {
		for _, word := range words {
			for block := range blocks {
				if slices.Contains(wordsOf[block], word) {
					continue
				}
				got := errorIn(t, block, strings.ToUpper(word)+" redis://ann:hunter2@host")
				if !strings.Contains(got, home) || strings.Contains(got, "hunter2") {
					t.Errorf("%s in %s: got %q, want it sent to %s (see internal/config/conf/homes.go)",
						word, block, got, home)
					break
				}
			}
		}
	}
}
