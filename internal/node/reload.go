package node

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/fleet"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// Writes purge only the routes of the config that they pass through. So when a route leaves the config and later
// returns, as in a rollback, its entries have missed the writes in between and are purged before it serves.
// This process remembers the routes that it has run. For restarts and other nodes, the fleet keeps a record in Redis.

// maxRemembered bounds the routes that a process remembers. Past it, each route that a reload adds is purged.
const maxRemembered = 100_000

var (
	// current is the config that was adopted last, or nil if the one that runs has no redis_cache.
	current atomic.Pointer[Handle]

	adopting   sync.Mutex
	remembered = map[storedRoute]bool{} // guarded by adopting
)

// storedRoute is a route's id in one store.
type storedRoute struct{ store, id string }

// Adopt makes this config the node's. It purges the entries that must not serve under it, so no request may come first.
func (h *Handle) Adopt(sites []Site) {
	h.Node.routes = routesOf(sites)
	adopting.Lock()
	defer adopting.Unlock()
	h.adopt()
}

func (h *Handle) adopt() {
	n := h.Node
	n.replaced.Store(false)
	previous := current.Swap(h)
	arrivals := h.arrivalsAfter(previous)
	outdated := slices.Concat(h.remember(arrivals), h.retireUpstreamsOf(previous))
	_ = n.Purger.Purge(n.routes.purgeOf(outdated)) // one that fails is owed
	if n.Redis == nil {
		return
	}
	will := new(invalidate.Purge)
	n.addAllForWrites(will)
	if previous != nil { // its writes may still be open
		previous.Node.addAllForWrites(will)
	}
	n.Redis.Adopt(fleet.Config{
		Will:        will,
		Routes:      arrivals,
		ReadsEvents: len(n.Sources) > 0,
		PurgeOf:     n.routes.purgeOf,
	})
}

// resign ends a config's time as the current one. After a reload that has failed, the old config is adopted again.
func (h *Handle) resign(running *Handle) {
	adopting.Lock()
	defer adopting.Unlock()
	switch {
	case current.Load() != h:
	case running != nil:
		running.adopt()
	default:
		current.Store(nil)
	}
}

// arrivalsAfter says of each route whether the previous config had it. That is nil if there was none.
func (h *Handle) arrivalsAfter(previous *Handle) map[string]fleet.Arrival {
	arrivals := map[string]fleet.Arrival{}
	for id := range h.Node.routes {
		switch {
		case previous == nil || previous.key != h.key:
			arrivals[id] = fleet.Started
		case previous.Node.routes.has(id):
			arrivals[id] = fleet.Kept
		default:
			arrivals[id] = fleet.Added
		}
	}
	return arrivals
}

// remember notes the routes, and lists those that return after an absence.
func (h *Handle) remember(arrivals map[string]fleet.Arrival) (returned []string) {
	for id, arrival := range arrivals {
		route := storedRoute{h.key, id}
		full := len(remembered) >= maxRemembered
		if arrival != fleet.Kept && (remembered[route] || full) {
			returned = append(returned, id)
		}
		if !full {
			remembered[route] = true
		}
	}
	return returned
}

// retireUpstreamsOf lists the routes whose upstreams this config replaces. If there are any, it stops the previous
// config's requests from storing what the old upstreams answer.
func (h *Handle) retireUpstreamsOf(previous *Handle) (replaced []string) {
	if previous == nil {
		return nil
	}
	for id, route := range h.Node.routes {
		if before, had := previous.Node.routes[id]; had && route.site.Upstreams.Replaces(before.site.Upstreams) {
			replaced = append(replaced, id)
		}
	}
	previous.Node.replaced.Store(replaced != nil)
	return replaced
}

func (n *Node) addAllForWrites(purge *invalidate.Purge) {
	for _, d := range n.Directives {
		d.Rules.AddAllForWrites(purge)
	}
}

// AddNewerRoutes is for a write or an event that has outlasted a reload. It adds the routes that
// the current config has and this one lacks, since they may have stored entries before the change.
func (n *Node) AddNewerRoutes(plan invalidate.Plan) {
	newer := current.Load()
	if newer == nil || newer.Node == n {
		return
	}
	var added []string
	for id := range newer.Node.routes {
		if !n.routes.has(id) {
			added = append(added, id)
		}
	}
	plan.Repeated(0).Merge(newer.Node.routes.purgeOf(added))
}

var errReplaced = errors.New("a reload has replaced the upstreams of this request's config")

// readStore is the store as one config's reads use it.
type readStore struct {
	store.Store
	replaced *atomic.Bool
}

// Lookup gives no lease once the config's upstreams are replaced. It checks
// afterwards, because any lease from before the reload's purge is voided by that.
func (s readStore) Lookup(slot *store.Slot, maxAge time.Duration) (store.Found, error) {
	found, err := s.Store.Lookup(slot, maxAge)
	if found.Lease != nil && s.replaced.Load() {
		found.Lease.Release()
		return store.Found{}, errReplaced
	}
	return found, err
}
