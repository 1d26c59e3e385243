package rig

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// SentinelMaster is the name under which the sentinels know their primary.
const SentinelMaster = "main"

// Sentinel is a primary and a replica, watched by three sentinels.
type Sentinel struct {
	Servers   []*Redis // The first starts as the primary.
	Sentinels []*Redis
}

// StartSentinel returns once the sentinels are able to fail over.
func StartSentinel(t testing.TB) *Sentinel {
	t.Helper()
	primary := StartRedis(t)
	replica := StartRedis(t, "--replicaof", "127.0.0.1", portOf(primary.Addr))
	replica.AwaitSynced(t)
	s := &Sentinel{Servers: []*Redis{primary, replica}}
	config := fmt.Sprintf("sentinel monitor %[1]s 127.0.0.1 %[2]s 2\n"+
		"sentinel down-after-milliseconds %[1]s 1000\nsentinel failover-timeout %[1]s 3000",
		SentinelMaster, portOf(primary.Addr))
	for range 3 {
		s.Sentinels = append(s.Sentinels, startServer(t, config, nil, "--sentinel"))
	}
	for _, sentinel := range s.Sentinels {
		sentinel.await(t, "meet the others", func() bool {
			return sentinel.reports("sentinel", "slaves=1,sentinels=3")
		})
	}
	return s
}

// URL is the sentinels' address in go-redis's form.
func (s *Sentinel) URL() string { return seedURL(s.Sentinels) + "&master_name=" + SentinelMaster }

// Option implements Store.
func (s *Sentinel) Option() string { return "sentinel " + s.URL() }

// Primary waits until the sentinels name a running primary, and returns it.
// After a Kill of the primary, that is the end of the failover.
func (s *Sentinel) Primary(t testing.TB) *Redis {
	t.Helper()
	client := redis.NewSentinelClient(&redis.Options{Addr: s.Sentinels[0].Addr})
	defer client.Close()
	var primary *Redis
	Eventually(t, "the sentinels name a running primary", func() bool {
		named := client.GetMasterAddrByName(context.Background(), SentinelMaster).Val()
		for _, server := range s.Servers {
			if len(named) == 2 && server.Addr == net.JoinHostPort(named[0], named[1]) && server.IsPrimary() {
				primary = server
			}
		}
		return primary != nil
	})
	return primary
}

func seedURL(servers []*Redis) string {
	var others []string
	for _, server := range servers[1:] {
		others = append(others, "addr="+server.Addr)
	}
	return servers[0].URL() + "?" + strings.Join(others, "&")
}
