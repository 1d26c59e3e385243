package redistore

import "github.com/caddyrediscache/caddy-redis-cache/invalidate"

// fleetCache is the store as a fleet.Cache.
type fleetCache struct{ store *Store }

func (c fleetCache) Erase(purge *invalidate.Purge) (sweep func(), _ error) {
	sweeps, err := c.store.erase(purge)
	return func() { c.store.sweep(sweeps) }, err
}

func (c fleetCache) EndCredentials(keys []string) (filled []string, told func(), _ error) {
	return c.store.endCredentials(keys)
}

func (c fleetCache) Apply(purge *invalidate.Purge) {
	c.store.memory.purges.Record(purge)
	c.store.fills.Void(purge)
	c.store.conn.Report.Advice.ReadSets.Purged(purge)
}

func (c fleetCache) KeysChanged(keys []string) { c.store.memory.keysChanged(keys) }

func (c fleetCache) VariantsReplaced(fields string) { c.store.memory.variantsReplaced(fields) }

func (c fleetCache) DropCopies() { c.store.memory.dropAll() }

func (c fleetCache) KeepsCopies() bool { return c.store.memory.on() }

func (c fleetCache) TrackingRefused() { c.store.memory.untracked.Store(true) }

func (c fleetCache) Reached() { c.store.releaseOrphans() }
