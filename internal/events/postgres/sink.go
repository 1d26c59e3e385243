package postgres

import "github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"

// Sink is the table rules of one config.
type Sink interface {
	// Needs lists the tables and columns that the rules name.
	Needs() catalog.Needs
	// Fingerprint is the same on nodes that purge the same for each change. Those nodes share a reader.
	Fingerprint() string
	// NewBatch starts an empty Batch.
	NewBatch() Batch
	// PurgeAll purges each route and gate with a table rule, and returns once that is final on each node.
	PurgeAll() error
}

// Batch collects the purges of some changes, in bounded memory. One goroutine uses it at a time.
type Batch interface {
	// Add notes what a change purges. It does no I/O, and does not keep the change.
	Add(change *Change)
	// Purge returns once the batch's purges are final on each node. It may be called again, to purge the same.
	Purge() error
}
