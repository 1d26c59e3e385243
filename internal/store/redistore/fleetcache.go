package redistore

import "github.com/caddyrediscache/caddy-redis-cache/invalidate"

// fleetCache is the store as a fleet.Cache.
type fleetCache struct{ store *Store }

func (c fleetCache) Erase(purge *invalidate.Purge, marks []string) (sweep func(), _ error) {
	sweeps, err := c.store.erase(purge, marks)
	return func() { c.store.sweep(sweeps) }, err
}

func (c fleetCache) ApplyNotice(notice *invalidate.Notice) {
	c.store.memory.purges.Record(notice)
	c.store.fills.Void(notice)
}

func (c fleetCache) KeysChanged(keys []string) { c.store.memory.keysChanged(keys) }

func (c fleetCache) VariantsReplaced(fields string) { c.store.memory.variantsReplaced(fields) }

func (c fleetCache) DropCopies() { c.store.memory.dropAll() }

func (c fleetCache) KeepsCopies() bool { return c.store.memory.on() }

func (c fleetCache) TrackingRefused() { c.store.memory.untracked.Store(true) }

func (c fleetCache) Reached() { c.store.releaseOrphans() }
