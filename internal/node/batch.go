package node

import (
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Past either of these limits a batch widens: it drops what it has collected, and fires each rule once with all values
// unknown. That keeps the memory and time for a bulk change bounded.
const (
	maxBatchNames = 10_000
	maxBatchRows  = 40_000 // rows cost time even if they all purge the same few names
)

// maxBatchTags takes the place of maxBatchNames in a batch with read sets. A row has a tag for each of its columns, and
// the store drops those that nobody reads. So this holds the commits of a busy table for as long as max_lag.
const maxBatchTags = 100_000

// maxBatchKinds bounds the sets of changed columns that a batch tells apart. Past it, no column is harmless.
const maxBatchKinds = 1000

// batch implements postgres.Batch.
type batch struct {
	node  *Node
	plan  invalidate.Plan
	kinds map[changeKind]*changeRules
	rows  int
	limit int  // of its names
	wide  bool // see widen
	noted bool // the status has counted its rules
}

type changeKind struct {
	table     catalog.Name
	operation postgres.Operation
	// columns are those that an update has changed, as " (a, b)". It is empty if they are not known.
	columns string
}

// String names the kind in status, as in "update public.users (last_login)".
func (k changeKind) String() string { return string(k.operation) + " " + k.table.String() + k.columns }

// changeRules are the rules that match one operation on one table.
type changeRules struct {
	matches   []*rules.Matches // one for each directive
	readsRows bool
	// table is set if some directive purges the change by read sets. It has no rows.
	table *postgres.Change
	fired []rules.Fired // the rules that the first row fired, for the status
}

func newBatch(n *Node) *batch {
	return &batch{node: n, plan: invalidate.Plan{}, kinds: map[changeKind]*changeRules{}, limit: maxBatchNames}
}

func (b *batch) Add(change *postgres.Change) {
	kind, described := b.describe(change)
	matched, seen := b.kinds[kind]
	if !seen {
		matched = b.match(change, described)
		b.kinds[kind] = matched
	}
	if b.wide || !matched.readsRows {
		if !seen {
			b.fire(matched, unknownRow{})
		}
		return
	}
	for _, row := range change.Rows {
		b.fire(matched, row)
	}
	b.rows += len(change.Rows)
	if b.rows > maxBatchRows || b.hasTooManyNames() {
		b.widen()
	}
}

func (b *batch) describe(change *postgres.Change) (changeKind, rules.Change) {
	kind := changeKind{table: change.Table, operation: change.Operation}
	described := rules.Change{
		Names:  change.Names(),
		Insert: change.Operation == postgres.Insert,
		Update: change.Operation == postgres.Update,
	}
	if len(b.kinds) < maxBatchKinds {
		described.Columns, described.ColumnsKnown = change.ChangedColumns()
	}
	if described.ColumnsKnown {
		kind.columns = " (" + strings.Join(described.Columns, ", ") + ")"
	}
	return kind, described
}

func (b *batch) match(change *postgres.Change, described rules.Change) *changeRules {
	matched := new(changeRules)
	for _, d := range b.node.Directives {
		matches := d.Rules.MatchChange(described)
		if matches.ByReadSets {
			matched.table = &postgres.Change{Table: change.Table, Ancestors: change.Ancestors}
			matched.readsRows = true
			b.limit = maxBatchTags
		}
		matched.matches = append(matched.matches, matches)
		for _, match := range matches.All() {
			matched.readsRows = matched.readsRows || match.Needs()&keys.FromRow != 0
		}
	}
	return matched
}

func (b *batch) fire(matched *changeRules, row postgres.Row) {
	first := matched.fired == nil
	cause := rules.Cause{Request: &keys.Request{Row: row}}
	if matched.table != nil {
		cause.Tags = matched.table.Tags(row)
	}
	for _, matches := range matched.matches {
		if fired := matches.Fire(b.plan, cause); first {
			matched.fired = append(matched.fired, fired...)
		}
	}
}

// hasTooManyNames removes duplicates before it counts. It waits for twice the limit, so that few rows pay for that.
func (b *batch) hasTooManyNames() bool {
	if b.size() <= 2*b.limit {
		return false
	}
	for _, purge := range b.plan {
		purge.Tidy()
	}
	return b.size() > b.limit
}

func (b *batch) widen() {
	b.wide = true
	b.plan = invalidate.Plan{}
	for _, matched := range b.kinds {
		b.fire(matched, unknownRow{})
	}
}

func (b *batch) size() (names int) {
	for _, purge := range b.plan {
		names += purge.Size()
	}
	return names
}

// Merge leaves out the other batch's purge_again delays, since that batch has scheduled those repeats itself.
func (b *batch) Merge(other postgres.Batch) {
	b.limit = max(b.limit, other.(*batch).limit)
	for _, purge := range other.(*batch).plan {
		b.plan.Repeated(0).Collect(purge, b.limit)
	}
}

func (b *batch) Purge() error {
	cause := "tables"
	for kind, matched := range b.kinds {
		if len(b.kinds) == 1 {
			cause = string(kind.operation) + " " + kind.table.String()
		}
		if !b.noted {
			b.node.NotePurges(matched.fired, kind.String())
		}
	}
	b.noted = true
	return b.node.Purger.Apply(b.plan, cause, false)
}

// unknownRow stands for any row, so a rule that reads it purges as widely as it could.
type unknownRow struct{}

func (unknownRow) Value(string) keys.Value { return keys.Value{State: keys.Unknown} }
