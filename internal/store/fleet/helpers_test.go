package fleet_test

import (
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
)

const (
	registerKey = storetest.Prefix + "{nodes}"
	fencesKey   = registerKey + "fences"
)

var (
	slotOf    = storetest.SlotOf
	entryOf   = storetest.EntryOf
	wantError = storetest.WantError
)

func redisNow(t *testing.T, redis *rig.Redis) time.Time {
	t.Helper()
	now, err := redis.Client.Time(t.Context()).Result()
	rig.Must(t, err)
	return now
}

// awaitBeats returns once a node has had a whole heartbeat that began after now.
func awaitBeats(t *testing.T, redis *rig.Redis, n storetest.Node) {
	t.Helper()
	line := func() string { return redis.Client.HGet(t.Context(), registerKey, n.Status().Node).Val() }
	for range 3 {
		last := line()
		rig.Eventually(t, "a heartbeat", func() bool { return line() != last })
	}
}
