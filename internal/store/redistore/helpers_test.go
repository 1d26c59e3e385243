package redistore_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
)

// Short names for what nearly each line of these tests needs.
const (
	prefix = storetest.Prefix
	ttl    = storetest.TTL
)

var (
	slotOf         = storetest.SlotOf
	ownedSlotOf    = storetest.OwnedSlotOf
	entryOf        = storetest.EntryOf
	commit         = storetest.Commit
	wantError      = storetest.WantError
	startNode      = storetest.StartNode
	startWithRedis = storetest.StartWithRedis
)

// callsDuring counts the commands that Redis runs, also from scripts, by their names.
func callsDuring(t *testing.T, redis *rig.Redis, work func()) map[string]int {
	t.Helper()
	redis.Do(t, "CONFIG", "RESETSTAT")
	work()
	return callsSinceReset(t, redis)
}

func callsSinceReset(t *testing.T, redis *rig.Redis) map[string]int {
	calls := map[string]int{}
	for line := range strings.Lines(redis.Client.Info(t.Context(), "commandstats").Val()) {
		if name, stats, found := strings.Cut(strings.TrimPrefix(line, "cmdstat_"), ":calls="); found {
			count, _, _ := strings.Cut(stats, ",")
			calls[name], _ = strconv.Atoi(count)
		}
	}
	return calls
}

// numbered makes the names name0, name1 and so on.
func numbered(name string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = name + strconv.Itoa(i)
	}
	return names
}
