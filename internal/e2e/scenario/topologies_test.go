package scenario

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// leastACL is all that caching and purging need, as docs/production.md gives it.
const leastACL = `~cache:* &cache:* &__redis__:invalidate
+eval +evalsha +time +info +ping +publish +subscribe +client|id +client|tracking
+del +exists +get +pexpire +pttl +rename +set +type +unlink
+hdel +hget +hgetall +hincrby +hkeys +hlen +hmget +hrandfield +hset
+zadd +zcard +zcount +zpopmax +zrange +zrem +zremrangebyrank +zscore`

// startTwo starts two nodes with itemRoute.
func startTwo(t *testing.T, store rig.Store) (a, b *rig.Node, backend *rig.Backend) {
	site := rig.Site{Store: store, Backend: rig.StartBackend(t), Options: "timeout 1s", Directive: itemRoute}
	return rig.StartNode(t, site), rig.StartNode(t, site), site.Backend
}

func TestLeastACL(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	user := server.AddUser(t, "cache", leastACL)
	venue{store: user, redis: server.Client, nodes: 2}.
		play(t, fillScenarios, ruleScenarios, outcomeScenarios, groupScenarios, variantScenarios)
	a, b, backend := startTwo(t, user)
	wantRemovalReachesMemory(t, backend, func() { server.Do(t, "DEL", "cache:item:2") }, a, b)
	a.Stop(t)

	for _, denied := range server.Client.ACLLog(t.Context(), 100).Val() {
		t.Errorf("Redis denied the %s %q", denied.Reason, denied.Object)
	}
	wantAllKeysExpire(t, server)
}

func TestServerThatRefusesTracking(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	a, b, backend := startTwo(t, server.AddUser(t, "cache", leastACL+" -client|tracking"))
	wantReadThrough(t, a, b, "/items/1")
	wantRemovalReachesMemory(t, backend, func() { server.Do(t, "DEL", "cache:item:2") }, a, b)
	server.Do(t, "CLIENT", "KILL", "USER", "cache")
	a.WarmMemory(t, "/items/3")
	if got := warnings(a, "tracking"); len(got) != 1 {
		t.Errorf("want one warning about tracking, got %q", got)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	server := rig.StartTLSRedis(t, rig.NewCerts(t))
	a, b, backend := startTwo(t, server)
	wantReadThrough(t, a, b, "/items/1")
	wantRemovalReachesMemory(t, backend, func() { server.Do(t, "DEL", "cache:item:2") }, a, b)

	distrustful := rig.StartNode(t, rig.Site{Backend: backend, Options: "url " + server.URL(), Directive: itemRoute})
	distrustful.Get(t, "/items/1").Want(t, "detail=redis-down").WantStatus(t, http.StatusOK)
}

// detach lets a replica catch up, then keeps it from following its primary.
func detach(t *testing.T, primary, replica *rig.Redis) {
	t.Helper()
	replica.AwaitSynced(t)
	rig.Eventually(t, "the replica has the entries", func() bool {
		return len(replica.Keys(t, "cache:item:*")) == len(primary.Keys(t, "cache:item:*"))
	})
	primary.Do(t, "ACL", "SETUSER", "default", "-psync", "-sync")
	primary.Do(t, "CLIENT", "KILL", "TYPE", "replica")
}

func TestSentinelFailoverToAReplicaThatLagged(t *testing.T) {
	t.Parallel()
	sentinel := rig.StartSentinel(t)
	a, b, backend := startTwo(t, sentinel)
	wantReadThrough(t, a, b, "/items/1")

	primary := sentinel.Servers[0]
	replica := sentinel.Servers[1]
	detach(t, primary, replica)
	version := a.Send(t, http.MethodPut, "/items/1", nil).Version()
	primary.Kill()
	if len(replica.Keys(t, "cache:item:1")) != 1 {
		t.Fatal("the replica did not lag")
	}
	wantOnlyVersion(t, b, "/items/1", version)
	wantOnlyVersion(t, a, "/items/1", version)
	wantReadThrough(t, a, b, "/items/1")
	wantRemovalReachesMemory(t, backend, func() { replica.Do(t, "DEL", "cache:item:2") }, a, b)
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := rig.StartCluster(t)
	venue{store: cluster, redis: cluster.Client, nodes: 2}.
		play(t, fillScenarios, ruleScenarios, outcomeScenarios, groupScenarios)
	for _, primary := range cluster.Primaries {
		wantAllKeysExpire(t, primary)
	}
}

func TestClusterFailoverToAReplicaThatLagged(t *testing.T) {
	t.Parallel()
	cluster := rig.StartReplicatedCluster(t)
	a, b, backend := startTwo(t, cluster)
	var paths []string // Enough to fall on every shard.
	for id := range 8 {
		paths = append(paths, fmt.Sprint("/items/", id))
		b.WarmMemory(t, paths[id])
	}
	detach(t, cluster.Primaries[0], cluster.Replicas[0])
	backend.Version.Store(2)
	for _, path := range paths {
		a.Send(t, http.MethodPost, path, nil)
	}
	cluster.Primaries[0].Kill()
	if len(cluster.Replicas[0].Keys(t, "cache:item:*")) == 0 {
		t.Fatal("the replica did not lag")
	}
	rig.Eventually(t, "the replica takes over", func() bool {
		b.Get(t, paths[0]).WantVersion(t, 2)
		return cluster.Replicas[0].IsPrimary()
	})
	for _, path := range paths {
		wantOnlyVersion(t, b, path, 2)
	}

	// Tracking covers each shard, the new primary too.
	for _, path := range paths {
		b.WarmMemory(t, path).WantVersion(t, 2)
	}
	backend.Version.Store(3)
	for id, path := range paths {
		rig.Eventually(t, "a DEL reaches "+path, func() bool {
			cluster.Client.Del(t.Context(), fmt.Sprint("cache:item:", id))
			return b.Get(t, path).Version() == 3
		})
	}
}
