package session

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

func start(t *testing.T, server *rig.Redis) *Sessions {
	t.Helper()
	address := redisconn.Address{Mode: redisconn.Standalone, URL: server.URL()}
	conn, err := redisconn.New(address, "cache:", telemetry.New())
	rig.Must(t, err)
	conn.SetTimeout(rig.Patience)
	owner := background.NewGroup(conn.Report)
	t.Cleanup(func() {
		owner.Stop()
		rig.Must(t, conn.Close())
	})
	survey, err := conn.Survey(conn.Own("control"))
	rig.Must(t, err)
	rig.Must(t, conn.Restore(survey, 1))
	s := compile(t)
	s.Start(conn, owner)
	return s
}

func TestAMemberWhoseRecordComesLateIsKept(t *testing.T) {
	server := rig.StartRedis(t)
	s := start(t, server)
	server.Do(t, "SADD", "index", "sess:late", "dead")

	suspects := s.pruner.findDead(t.Context(), "index")
	rig.WantEqual(t, "suspects", len(suspects), 2)
	server.Do(t, "SET", "sess:late", "{}")
	s.pruner.removeDead(t.Context(), "index", suspects)

	rig.WantSame(t, "members", server.Client.SMembers(t.Context(), "index").Val(), []string{"sess:late"})
}
