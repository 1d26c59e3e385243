package redistore

import (
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// fleetCache is the store as a fleet.Cache.
type fleetCache struct{ store *Store }

func (c fleetCache) Erase(purge *invalidate.Purge, announce *redisconn.Call) (sweep func(), _ error) {
	c.store.memory.void(purge) // a subscriber may hear of the purge, and fetch again, before Apply has run
	sweeps, err := c.store.erase(purge, announce)
	return func() { c.store.sweep(sweeps) }, err
}

func (c fleetCache) EndCredentials(keys []string) (filled []string, told func(), _ error) {
	return c.store.endCredentials(keys)
}

func (c fleetCache) Apply(purge *invalidate.Purge) {
	c.store.memory.void(purge)
	c.store.fills.Void(purge)
	c.store.NotePurge(purge)
	c.store.conn.Report.Advice.ReadSets.Purged(purge)
}

func (c fleetCache) KeysChanged(keys []string) { c.store.memory.keysChanged(keys) }

func (c fleetCache) VariantsReplaced(fields string) { c.store.memory.variantsReplaced(fields) }

func (c fleetCache) DropCopies() { c.store.memory.dropAll() }

func (c fleetCache) KeepsCopies() bool { return c.store.memory.on() }

func (c fleetCache) TrackingRefused() { c.store.memory.untracked.Store(true) }

func (c fleetCache) Reached() { c.store.releaseOrphans() }
