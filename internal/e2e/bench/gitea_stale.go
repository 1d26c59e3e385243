package main

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A versionedText is a title or a comment that says which one it is, and how often it has been edited.
type versionedText struct {
	id    int
	path  string
	field string

	writing sync.Mutex // One write at a time, so that Gitea commits the versions in their order.
	edits   []edit     // The first made version 1.
}

type edit struct {
	answered time.Time
	direct   bool
}

// A sighting is the version of a text in an answer.
type sighting struct {
	text    *versionedText
	version int
}

func (t *versionedText) prefix() string { return fmt.Sprintf("Text %d, version ", t.id) }

func (t *versionedText) body(version int) map[string]string {
	return map[string]string{t.field: t.prefix() + strconv.Itoa(version)}
}

func (t *versionedText) versionIn(json string) (version int, found bool) {
	_, rest, _ := strings.Cut(json, t.prefix())
	digits, _, _ := strings.Cut(rest, `"`)
	version, err := strconv.Atoi(digits)
	return version, err == nil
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
