package redisconn

import (
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestAClaimHasOneHolderEvenInAFullRedis(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	c := connect(t, at(server.Addr), rig.Patience)
	claim := func(holder string, keep time.Duration) time.Duration {
		left, err := c.Claim("work", holder, keep)
		rig.Must(t, err)
		return left.Round(time.Hour)
	}
	for _, maxmemory := range []string{"0", "1"} {
		server.Do(t, "CONFIG", "SET", "maxmemory", maxmemory)
		rig.WantEqual(t, "a takes it", claim("a", time.Hour), 0)
		rig.WantEqual(t, "a extends it", claim("a", 2*time.Hour), 0)
		rig.WantEqual(t, "b cannot release it", claim("b", 0), 2*time.Hour)
		rig.WantEqual(t, "b cannot take it", claim("b", time.Hour), 2*time.Hour)
		rig.WantEqual(t, "a releases it", claim("a", 0), 0)
		rig.WantEqual(t, "b takes it", claim("b", time.Hour), 0)
		rig.WantEqual(t, "b releases it", claim("b", 0), 0)
	}
}
