package fleet_test

import (
	"fmt"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
)

// callsOf is how often Redis has run a command since its counts were reset.
func callsOf(t *testing.T, redis *rig.Redis, command string) (calls int) {
	stats := redis.Client.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_"+command)
	_, _ = fmt.Sscanf(stats, "calls=%d", &calls) // a command that never ran has no line
	return calls
}

func TestFewHeartbeatsOfAnIdleFleetReadTheRegister(t *testing.T) {
	const size = 6
	cutOff, link, redis := startBehindLink(t)
	nodes := []storetest.Node{cutOff}
	for len(nodes) < size {
		nodes = append(nodes, storetest.StartNode(t, redis.URL()))
	}
	wantCount := func(nodes []storetest.Node) {
		for _, n := range nodes {
			rig.Eventually(t, "each node counts the others", func() bool { return n.Status().Nodes == len(nodes) })
		}
	}
	wantCount(nodes)

	rig.Eventually(t, "one heartbeat in four reads the register at most", func() bool {
		redis.Do(t, "CONFIG", "RESETSTAT")
		awaitBeats(t, redis, cutOff)
		return 4*callsOf(t, redis, "hgetall") <= callsOf(t, redis, "publish")
	})

	link.Cut()
	wantCount(nodes[1:])
	link.Restore()
	wantCount(nodes)
}
