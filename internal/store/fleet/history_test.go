package fleet_test

import (
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/redistore"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
)

func epochOf(n storetest.Node) uint64 { return n.Store.(*redistore.Store).Conn().Epoch() }

func historyOf(t *testing.T, redis *rig.Redis) string {
	return redis.Client.HGet(t.Context(), registerKey, "epoch").Val()
}

// addFirstReplica does to Redis what `redis-cli --rdb` does, and waits until a node has seen it.
func addFirstReplica(t *testing.T, redis *rig.Redis, n storetest.Node) {
	t.Helper()
	before := historyOf(t, redis)
	host, port, _ := strings.Cut(redis.Addr, ":")
	rig.StartRedis(t, "--replicaof", host, port).AwaitSynced(t)
	awaitBeats(t, redis, n)
	if historyOf(t, redis) == before {
		t.Fatal("the replication id has not changed")
	}
}

func TestAFirstReplicaKeepsTheCache(t *testing.T) {
	n, redis := storetest.StartWithRedis(t)
	slot := slotOf("k", "")
	n.Fill(t, slot, entryOf("kept"))
	addFirstReplica(t, redis, n)
	redis.Do(t, "CLIENT", "KILL", "TYPE", "normal")
	n.Want(t, slot, "kept")
	storetest.StartNode(t, redis.URL()).Want(t, slot, "kept")

	n.Close()
	redis.Do(t, "DEL", registerKey) // as it expires
	storetest.StartNode(t, redis.URL()).Want(t, slot, "kept")
}

func TestAKeptEpochEndsWithARestart(t *testing.T) {
	n, redis := storetest.StartWithRedis(t)
	slot := slotOf("k", "")
	n.Fill(t, slot, entryOf("old"))
	addFirstReplica(t, redis, n)
	redis.Do(t, "SAVE")
	n.Close()
	redis.Restart(t)
	storetest.StartNode(t, redis.URL()).Want(t, slot, "")
}

func TestAPrimaryThatWasDemotedMeanwhileStartsCold(t *testing.T) {
	n, link, redis := startBehindLink(t)
	slot := slotOf("k", "")
	n.Fill(t, slot, entryOf("old"))
	link.Cut()
	n.AwaitState(t, "down")
	silent := rig.StartRedis(t)
	silent.Freeze() // so that no sync replaces the data
	host, port, _ := strings.Cut(silent.Addr, ":")
	redis.Do(t, "REPLICAOF", host, port)
	redis.Do(t, "REPLICAOF", "NO", "ONE")
	rig.WantEqual(t, "stored keys", len(redis.Keys(t, storetest.Prefix+"k")), 1)
	link.Restore()
	n.Want(t, slot, "")
}

func TestARedisThatHidesItsHistoryStartsColdAfterEachLostConnection(t *testing.T) {
	for _, hidden := range []string{"master_replid", "role"} {
		t.Run(hidden, func(t *testing.T) {
			t.Parallel()
			redis := rig.StartRedis(t)
			url := "redis://" + rig.StartRelay(t, redis.Addr, rig.HideInfo(hidden))
			n, logs := startLogging(t, url)
			slot := slotOf("k", "")
			n.Fill(t, slot, entryOf("old"))
			awaitBeats(t, redis, n)
			n.Want(t, slot, "old")

			redis.Do(t, "SAVE")
			n.MustPurge(t, *keyK)
			redis.Restart(t)
			n.Want(t, slot, "")

			n.Fill(t, slot, entryOf("new"))
			redis.Do(t, "CLIENT", "KILL", "TYPE", "normal")
			awaitBeats(t, redis, n)
			n.Want(t, slot, "")
			rig.WantEqual(t, "warnings", logs.FilterMessageSnippet("starts cold").Len(), 1)

			n.Close()
			redis.Restart(t)
			storetest.StartNode(t, url).Want(t, slot, "")
		})
	}
}

func startLogging(t *testing.T, url string) (storetest.Node, *observer.ObservedLogs) {
	core, logs := observer.New(zap.WarnLevel)
	report := telemetry.New()
	report.SetLogger(zap.New(core))
	conn, err := redisconn.New(redisconn.Address{Mode: redisconn.Standalone, URL: url}, storetest.Prefix, report)
	rig.Must(t, err)
	n := storetest.Node{Store: redistore.New(conn)}
	n.Configure(storetest.Memory, rig.Patience)
	t.Cleanup(func() { n.Close() })
	return n, logs
}
