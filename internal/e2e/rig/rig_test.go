package rig_test

import (
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestRedisRestartsFromItsSnapshot(t *testing.T) {
	t.Parallel()
	server := rig.StartTLSRedis(t, rig.NewCerts(t))
	server.Do(t, "SET", "k", "saved")
	server.Do(t, "SAVE")
	server.Do(t, "SET", "k", "lost")
	server.Restart(t)
	if got := server.Do(t, "GET", "k").Val(); got != "saved" {
		t.Errorf("got %v after the restart", got)
	}
}

func TestSentinelFailsOver(t *testing.T) {
	t.Parallel()
	sentinel := rig.StartSentinel(t)
	sentinel.Primary(t).Kill()
	if sentinel.Primary(t) != sentinel.Servers[1] {
		t.Error("the replica did not take over")
	}
}

func TestClusterFailsOver(t *testing.T) {
	t.Parallel()
	cluster := rig.StartReplicatedCluster(t)
	rig.Must(t, cluster.Client.Set(t.Context(), "k", "v", 0).Err())
	cluster.Primaries[0].Kill()
	rig.Eventually(t, "the replica takes over", cluster.Replicas[0].IsPrimary)
}

func TestHeldCallAnswersWithTheOldVersion(t *testing.T) {
	t.Parallel()
	backend := rig.StartBackend(t)
	client := rig.NewClient(t, backend.Addr)
	hold := backend.Hold("GET /a")
	slow := client.Begin(http.MethodGet, "/a", nil)
	hold.AwaitReached(t)
	client.Send(t, http.MethodPut, "/a", nil).WantVersion(t, 2)
	hold.Release()
	slow.Reply(t).WantVersion(t, 1)
}

func TestLinkIsCutAndRestored(t *testing.T) {
	t.Parallel()
	link := rig.StartLink(t, rig.StartBackend(t).Addr)
	client := rig.NewClient(t, link.Addr)
	client.Get(t, "/a").WantStatus(t, http.StatusOK)
	link.Cut()
	if reply, err := client.Try(t.Context(), http.MethodGet, "/a", nil); err == nil {
		t.Errorf("a cut link carried %s", reply)
	}
	link.Restore()
	link.Stall()
	stalled := client.Begin(http.MethodGet, "/a", nil)
	link.Restore()
	stalled.Reply(t).WantStatus(t, http.StatusOK)
}
