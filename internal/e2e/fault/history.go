// Package fault runs three Caddy processes under load and faults, records
// what their clients saw, and checks that history against the cache's promises.
//
// The backend's data is a set of topics, each with a version that a write raises.
// A response lists the topics it is made of, so it shows how old it is and whose.
//
//	go test ./internal/e2e/fault -v                                         # the short run
//	go test ./internal/e2e/fault -v -timeout 0 -run Faults -reads 1000000 -seed 7
package fault

import (
	"fmt"
	"net/http"
	"time"
)

// History is all that happened in a run. Times count from its start, on one clock.
type History struct {
	Reads   []Read
	Writes  []Write
	Commits []Commit
	// Orphans are the commits, without a fence, whose node died before it answered. At is when it died.
	Orphans []Commit
	Windows []Window
}

// Span is a stretch of time.
type Span struct{ Start, End time.Duration }

func (s Span) overlaps(other Span) bool { return s.Start <= other.End && other.Start <= s.End }

func (s Span) String() string { return fmt.Sprintf("%.4f-%.4f s", s.Start.Seconds(), s.End.Seconds()) }

// Call is one request, from before it was sent until its whole answer had come.
type Call struct {
	Span
	Node        int
	Name        string // As in "GET /items/1".
	Gated       bool   // It passes a gate that needs a session.
	SignsOut    bool   // The backend answers it with a 401, which ends its credentials.
	Status      int    // Zero if there was no answer.
	CacheStatus string // Or the error, if there was no answer.
}

// succeeded reports whether the backend's usual answer has come.
func (c Call) succeeded() bool {
	return c.Status == http.StatusOK || c.SignsOut && c.Status == http.StatusUnauthorized
}

func (c Call) String() string {
	return fmt.Sprintf("%s on node %d at %s: %d [%s]", c.Name, c.Node, c.Span, c.Status, c.CacheStatus)
}

// Row is one topic in a response.
type Row struct {
	Position int    `json:"position"`
	Topic    string `json:"topic"`
	Owner    *int   `json:"owner"` // An account, or nil if the row is shared.
	Version  int    `json:"version"`
}

// Read is a GET.
type Read struct {
	Call
	Want []Row // What the backend gives this request and viewer, versions aside.
	Got  []Row
}

// Write is a change of one topic. That of an event ends when the event is acknowledged.
type Write struct {
	Call
	Topic   string
	Version int // The version that it made; zero unless it succeeded.
}

// Commit is the moment at which the backend made a version for a fenced write, whether or not that was answered.
type Commit struct {
	At      time.Duration
	Node    int
	Topic   string
	Version int
}

// NoNode is the node of an event, which any of them may take.
const NoNode = -1

// Effect is what a fault may rightly cause.
type Effect int

// The effects, as bits.
const (
	// RedisAway lets a gate answer 503.
	RedisAway Effect = 1 << iota
	// CutOff makes the purges of one node late for the others.
	CutOff
	// SessionsLost lets a gate answer 401.
	SessionsLost
	// Disconnects lets a request go unanswered, as Caddy's listener is replaced.
	Disconnects
	// FenceLost lets a write go on though its fence has not reached Redis, or is no longer there.
	FenceLost
	// Starting lets a node pass writes on, unfenced, before it has first reached Redis.
	Starting
)

// Window lasts from a fault's start until the nodes have shown that they cache again.
type Window struct {
	Span
	Fault   string
	Effects Effect
	Node    int // The one node that it affects, or NoNode for all.
}

// causes reports whether the window may have had an effect on a node at some time in a span.
func (w Window) causes(effect Effect, node int, span Span) bool {
	return w.Effects&effect != 0 && w.overlaps(span) && (w.Node == NoNode || w.Node == node)
}

func (w Window) String() string {
	if w.Node == NoNode {
		return fmt.Sprintf("%s at %s", w.Fault, w.Span)
	}
	return fmt.Sprintf("%s (node %d) at %s", w.Fault, w.Node, w.Span)
}
