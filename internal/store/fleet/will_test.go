package fleet_test

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/fleet"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/redistore"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const willsKey = registerKey + "wills"

var (
	inRouteA = slotOf("a", "", "route:a")
	inRouteB = slotOf("b", "", "route:b")
)

// adopt gives a node a config with routes whose ids are their codes.
func adopt(n storetest.Node, arrival fleet.Arrival, codes ...string) {
	purgeOf := func(ids []string) *invalidate.Purge { return &invalidate.Purge{Marks: invalidate.RouteMarks(ids...)} }
	config := fleet.Config{Will: purgeOf(codes), Routes: map[string]fleet.Arrival{}, PurgeOf: purgeOf}
	for _, code := range codes {
		config.Routes[code] = arrival
	}
	n.Store.(*redistore.Store).Adopt(config)
}

func fillBothRoutes(t *testing.T, n storetest.Node) {
	t.Helper()
	n.Fill(t, inRouteA, entryOf("old"))
	n.Fill(t, inRouteB, entryOf("old"))
}

func TestASurvivorPurgesTheRoutesOfADeadNode(t *testing.T) {
	dying, link, redis := startBehindLink(t)
	survivor := storetest.StartNode(t, redis.URL())
	adopt(dying, fleet.Started, "a")
	redis.Do(t, "DEL", willsKey) // as an eviction would
	rig.Eventually(t, "the will is stored again", func() bool { return len(redis.Keys(t, willsKey)) == 1 })
	fillBothRoutes(t, survivor)
	survivor.Warm(t, inRouteA)

	link.Cut()
	rig.Eventually(t, "the will is executed", func() bool { return len(redis.Keys(t, willsKey)) == 0 })
	survivor.Want(t, inRouteA, "")
	survivor.Want(t, inRouteB, "old")
}

func TestTheNextNodeToStartPurgesUnlessTheLastSaidGoodbye(t *testing.T) {
	for name, c := range map[string]struct {
		openWrite bool
		left      string
	}{"goodbye": {false, "old"}, "an open write": {true, ""}} {
		t.Run(name, func(t *testing.T) {
			last, redis := storetest.StartWithRedis(t)
			adopt(last, fleet.Started, "a")
			fillBothRoutes(t, last)
			if c.openWrite {
				last.BeginWrite("PUT /a")
			}
			last.Close()
			redis.Do(t, "DEL", registerKey) // as it expires

			next := storetest.StartNode(t, redis.URL())
			next.Want(t, inRouteA, c.left)
			next.Want(t, inRouteB, "old")
		})
	}
}

func TestARouteIsPurgedWhenItReturnsToTheFleet(t *testing.T) {
	first, redis := storetest.StartWithRedis(t)
	fillBothRoutes(t, first)
	adopt(first, fleet.Started, "a", "b")
	first.Want(t, inRouteA, "old")

	second := storetest.StartNode(t, redis.URL())
	adopt(second, fleet.Started, "b")
	adopt(first, fleet.Kept, "a", "b")
	first.Want(t, inRouteA, "old")

	third := storetest.StartNode(t, redis.URL())
	adopt(third, fleet.Started, "a", "b")
	third.Want(t, inRouteA, "")
	third.Want(t, inRouteB, "old")

	// The second node has passed writes without the route until now.
	third.Fill(t, inRouteA, entryOf("old"))
	adopt(second, fleet.Added, "a")
	second.Want(t, inRouteA, "")
}

// In a rollout that starts new nodes before it stops the old ones, the old ones pass writes without the new routes.
func TestARouteIsPurgedWhenANodeThatWroteWithoutItStops(t *testing.T) {
	updated, redis := storetest.StartWithRedis(t)
	idle := storetest.StartNode(t, redis.URL())
	old := storetest.StartNode(t, redis.URL())
	adopt(updated, fleet.Added, "a", "b")
	adopt(idle, fleet.Started, "b")
	adopt(old, fleet.Started, "b")
	fillBothRoutes(t, updated)

	idle.Close()
	rig.Eventually(t, "the idle node has left", func() bool { return updated.Status().Nodes == 2 })
	updated.Want(t, inRouteA, "old")

	old.BeginWrite("PUT /a").End()
	old.Close()
	rig.Eventually(t, "the route is purged", func() bool { return updated.Holds(t, inRouteA) == "" })
	updated.Want(t, inRouteB, "old")
}
