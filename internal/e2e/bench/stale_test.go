package main

import (
	"maps"
	"testing"
	"time"
)

func TestAReadIsStaleIfItLacksAWriteThatWasAnsweredBeforeItBegan(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	text := &versionedText{edits: []edit{{answered: at(10), direct: true}, {answered: at(20)}}}
	cases := map[string]struct {
		began   int64
		version int
		want    staleReads
	}{
		"during a write":              {9, 0, staleReads{}},
		"ahead of the write's answer": {9, 1, staleReads{}},
		"the latest":                  {30, 2, staleReads{}},
		"lacks a write past":          {12, 0, staleReads{direct: 1, oldest: 2 * time.Second}},
		"lacks a write through":       {23, 1, staleReads{proxied: 1, oldest: 3 * time.Second}},
		"lacks both":                  {23, 0, staleReads{proxied: 1, oldest: 13 * time.Second}},
	}
	for name, c := range cases {
		read := answer{began: at(c.began), saw: []sighting{{text, c.version}}}
		if got := read.staleness(); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestAnAnswerShowsEachTitleThatItHoldsAndOnlyTheListsThatItMust(t *testing.T) {
	all := newTexts()
	all.title("Article", 1)
	all.title("Article", 12)
	all.list("News", 1)
	shows := []*versionedText{all.list("Comment", 1), all.list("Order", 1)}
	const body = "Article 12, version 3; Article 1; Article 5; News 1, version 4; " +
		"Comment 1, version 7; Comment 1, version 6"

	got := map[string]int{}
	for _, seen := range all.seenIn(body, shows) {
		got[seen.text.name] = seen.version
	}
	want := map[string]int{"Article 12": 3, "Article 1": 0, "Comment 1": 7, "Order 1": 0}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
