package redisconn

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestHowFarTheCacheMayFillRedis(t *testing.T) {
	for _, test := range []struct {
		maxmemory, policy, machine string
		want                       int64
	}{
		{"1000", "noeviction", "8000", 800},
		{"1000", "volatile-lru", "8000", 800},
		{"1", "noeviction", "8000", 1},
		{"1000", "allkeys-lfu", "8000", 0},
		{"0", "noeviction", "8000", 4000},
		{"0", "allkeys-lru", "8000", 4000},
		{"", "", "", 0},
	} {
		got := memoryOf(map[string]string{
			"used_memory":               "500",
			"mem_not_counted_for_evict": "100",
			"maxmemory":                 test.maxmemory,
			"maxmemory_policy":          test.policy,
			"total_system_memory":       test.machine,
		})
		rig.WantEqual(t, test.maxmemory+" "+test.policy, got, Memory{Used: 400, Limit: test.want})
	}
}
