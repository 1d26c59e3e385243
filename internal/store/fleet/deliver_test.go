package fleet_test

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func TestAShortPurgeIsOneScript(t *testing.T) {
	const purges = 20
	n, redis := storetest.StartWithRedis(t)
	purge := invalidate.Purge{Keys: []string{"k"}, Marks: invalidate.GroupMarks("g")}
	rig.Eventually(t, "fewer than two scripts a purge, heartbeats included", func() bool {
		redis.Do(t, "CONFIG", "RESETSTAT")
		for range purges {
			n.MustPurge(t, purge)
		}
		return callsOf(t, redis, "evalsha") < 2*purges
	})
}
