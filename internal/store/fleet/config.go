package fleet

import (
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	maxWillNames = 10_000
	// recordLife is how long Redis keeps the wills and the record of routes after their last change. It outlasts any
	// entry in real use.
	recordLife = 365 * 24 * time.Hour
)

// Config is what the fleet must know of the config that this node runs.
type Config struct {
	// Will is all that its writes could purge. Another node makes this purge if this one dies.
	Will *invalidate.Purge
	// Routes has the ids of its routes and gates, and says how each came to run on this node. Adopt takes it over.
	Routes map[string]Arrival
	// ReadsEvents says that the node takes events, which then reach no other node's rules.
	ReadsEvents bool
	// PurgeOf returns the purge of the routes with these ids.
	PurgeOf func(ids []string) *invalidate.Purge
}

// adoption is a Config that the heartbeat has been given.
type adoption struct {
	Config
	will    string // as it is stored
	applied func() // called by each heartbeat that began after the adoption; nil without a Config
}

// Adopt makes a config this node's. It returns once a heartbeat has stored the will and purged the routes that have
// missed writes. If Redis is away or slow, it returns earlier, and that happens before the node uses the cache again.
func (f *Fleet) Adopt(config Config) {
	applied := make(chan struct{})
	adopted := &adoption{Config: config, applied: sync.OnceFunc(func() { close(applied) })}
	if config.Will.Size() > 0 {
		adopted.will = spellExpected(config.Will, maxWillNames)
	}
	f.config.Store(adopted)
	f.beatNow()
	if f.conn.Epoch() == 0 {
		return
	}
	select {
	case <-applied:
	case <-time.After(memoryPermit): // by now the trust from earlier heartbeats is over
	}
}

// deliverFromHeartbeat does not wait for the receipts, since that could cost this node its own permit.
func (f *Fleet) deliverFromHeartbeat(purge *invalidate.Purge) error {
	confirmed, err := f.deliver(purge)
	if err == nil {
		f.running.Go(confirmed)
	}
	return err
}
