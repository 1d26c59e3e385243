package postgres

import "github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"

// Sink turns changes into purges, by the table rules of one config.
type Sink interface {
	// Needs lists the tables and columns that the rules name.
	Needs() catalog.Needs
	// Fingerprint is equal on nodes whose rules purge the same entries for each change. Those nodes share a reader.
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
	// Merge adds the purges of another Batch, and does not keep or change that one.
	Merge(other Batch)
	// Purge returns once the batch's purges are final on each node. It may be called again, to purge the same.
	Purge() error
}

// purge purges a batch, or for nil all routes with table rules.
func purge(sink Sink, batch Batch) error {
	if batch == nil {
		return sink.PurgeAll()
	}
	return batch.Purge()
}
