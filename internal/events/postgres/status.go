package postgres

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

const (
	stateOK     = "ok"
	stateDown   = "down"
	stateUnused = "unused"
)

// Status is the feed as one node sees it.
type Status struct {
	// State is ok, down, or unused if the config has no table rule.
	State string `json:"state"`
	// Error says why the feed is down, as far as this node knows.
	Error string `json:"error,omitempty"`
	// Reader is the host name and id of the node that reads the log.
	Reader   string `json:"reader,omitempty"`
	IsReader bool   `json:"is_reader"`
	// LagSeconds is how long ago the reader was last known to have caught up. If it never was, it is the feed's age.
	LagSeconds    float64 `json:"lag_seconds"`
	MaxLagSeconds float64 `json:"max_lag_seconds"`
	// Unpublished are the tables, as the rules name them, whose routes bypass.
	Unpublished []string `json:"unpublished,omitempty"`
	// Holes says why, for the first few tables, and what cures it.
	Holes []catalog.Finding `json:"holes,omitempty"`
	// Gaps and Changes count what this node did as the reader. Changes are by table and operation.
	Gaps     uint64                          `json:"gaps"`
	Changes  map[string]map[Operation]uint64 `json:"changes"`
	Barriers BarrierStatus                   `json:"barriers"`
}

// BarrierStatus is how the writes through this node have waited for the feed.
type BarrierStatus struct {
	// Results counts the barriers that passed, were late, or found the feed down.
	Results map[string]uint64 `json:"results"`
	// MedianSeconds and LongestSeconds describe the most recent waits.
	MedianSeconds  float64 `json:"median_seconds"`
	LongestSeconds float64 `json:"longest_seconds"`
}

// Status reports on the feed. It does no I/O.
func (f *Feed) Status() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	rules := f.rules.Load()
	proof := f.proof.Load()
	status := Status{
		State:         stateOK,
		Reader:        proof.reader,
		IsReader:      f.reading.Load() != nil,
		LagSeconds:    time.Duration(f.stamp(now) - f.proven).Seconds(),
		MaxLagSeconds: rules.maxLag.Seconds(),
		Unpublished:   proof.Unpublished,
		Holes:         proof.Holes,
		Gaps:          f.meter.gaps.Load(),
		Changes:       f.meter.changes(),
		Barriers:      f.meter.barrierStatus(),
	}
	switch {
	case rules.needs.None():
		status.State = stateUnused
		status.LagSeconds = 0
	case !f.holds(proof, now):
		status.State = stateDown
		status.Error = f.whyDown()
	case !f.Serves(now, nil):
		status.State = stateDown
		status.Error = "the reader could not check the catalog for DDL within max_lag"
	}
	return status
}

// IsDown reports whether each route with a table rule bypasses.
func (s Status) IsDown() bool { return s.State == stateDown }

func (f *Feed) whyDown() string {
	switch {
	case f.redisIsDown():
		return redisconn.ErrDown.Error()
	case f.failure != nil:
		return f.failure.Error()
	}
	return ""
}

// String spells the status for a terminal, in lines that each end in a line break.
func (s Status) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "postgres feed: %s, lag %s of %s", s.State, seconds(s.LagSeconds), seconds(s.MaxLagSeconds))
	if s.IsReader {
		text.WriteString(", reader: this node")
	} else if s.Reader != "" {
		text.WriteString(", reader: " + s.Reader)
	}
	text.WriteString("\n")
	if s.Error != "" {
		fmt.Fprintf(&text, "  error: %s\n", s.Error)
	}
	if len(s.Unpublished) > 0 {
		fmt.Fprintf(&text, "  missing or not published: %s\n", strings.Join(s.Unpublished, ", "))
	}
	for _, hole := range s.Holes {
		fmt.Fprintf(&text, "    %s\n", hole.Text)
		for _, statement := range hole.SQL {
			fmt.Fprintf(&text, "      %s\n", statement)
		}
	}
	results := s.Barriers.Results
	fmt.Fprintf(&text, "  barriers: %d passed, %d late, %d while down; median %s\n",
		results[barrierPassed], results[barrierLate], results[barrierDown], seconds(s.Barriers.MedianSeconds))
	for _, table := range slices.Sorted(maps.Keys(s.Changes)) {
		fmt.Fprintf(&text, "  changes to %s: %s\n", table, spellCounts(s.Changes[table]))
	}
	return text.String()
}

func spellCounts(counts map[Operation]uint64) string {
	var parts []string
	for _, operation := range operations {
		if count := counts[operation]; count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, operation))
		}
	}
	return strings.Join(parts, ", ")
}

func seconds(value float64) time.Duration {
	return time.Duration(value * float64(time.Second)).Round(10 * time.Microsecond)
}
