package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"
)

// A versionedText says which text it is, and how often it has been written: "Article 7", then "Article 7, version 1".
type versionedText struct {
	name string
	// isList says that each write adds an item, so that an answer may hold old versions and be fresh.
	isList bool

	writing sync.Mutex // One write at a time, so that the backend commits the versions in their order.
	edits   []edit     // The first made version 1.
}

type edit struct {
	answered time.Time
	direct   bool
}

// A sighting is the newest version of a text in an answer.
type sighting struct {
	text    *versionedText
	version int
}

func (t *versionedText) inVersion(version int) string {
	return fmt.Sprintf("%s, version %d", t.name, version)
}

// texts are those that a workload has read or written so far.
type texts struct {
	mu     sync.Mutex
	byName map[string]*versionedText
	// Each kind has a pattern of its own, since one that begins with a plain word is many times as quick.
	patterns map[string]*regexp.Regexp
}

func newTexts() *texts {
	return &texts{byName: map[string]*versionedText{}, patterns: map[string]*regexp.Regexp{}}
}

func (all *texts) title(kind string, n int) *versionedText { return all.text(kind, n, false) }

func (all *texts) list(kind string, n int) *versionedText { return all.text(kind, n, true) }

func (all *texts) text(kind string, n int, isList bool) *versionedText {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.patterns[kind] == nil {
		all.patterns[kind] = regexp.MustCompile(`(` + kind + ` \d+)(?:, version (\d+))?`)
	}
	name := fmt.Sprint(kind, " ", n)
	if all.byName[name] == nil {
		all.byName[name] = &versionedText{name: name, isList: isList}
	}
	return all.byName[name]
}

// seenIn finds each title in a body. It finds a list only if the body must show it. What the body must show and
// lacks counts as version 0.
func (all *texts) seenIn(body string, shows []*versionedText) []sighting {
	all.mu.Lock()
	defer all.mu.Unlock()
	newest := map[*versionedText]int{}
	for _, text := range shows {
		newest[text] = 0
	}
	for _, pattern := range all.patterns {
		for _, match := range pattern.FindAllStringSubmatch(body, -1) {
			text := all.byName[match[1]]
			if text != nil && (!text.isList || slices.Contains(shows, text)) {
				version, _ := strconv.Atoi(match[2]) // A text that was never written has none, and so 0.
				newest[text] = max(newest[text], version)
			}
		}
	}
	var seen []sighting
	for text, version := range newest {
		seen = append(seen, sighting{text, version})
	}
	return seen
}

// staleReads counts the reads that lack a write which was answered before they began.
type staleReads struct {
	proxied int           // lack a write through the proxy
	direct  int           // lack only writes past it
	oldest  time.Duration // from the answer to such a write until the start of the read
}

func (s staleReads) count() int { return s.proxied + s.direct }

func (s *staleReads) add(other staleReads) {
	s.proxied += other.proxied
	s.direct += other.direct
	s.oldest = max(s.oldest, other.oldest)
}

// staleness is for after the run, when each write is on record.
func (a answer) staleness() staleReads {
	var s staleReads
	for _, seen := range a.saw {
		for _, missed := range seen.text.edits[seen.version:] {
			if !missed.answered.Before(a.began) {
				break
			}
			s.oldest = max(s.oldest, a.began.Sub(missed.answered))
			if !missed.direct {
				s.proxied = 1
			}
			s.direct = 1 - s.proxied
		}
	}
	return s
}
