package rig

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

const (
	clusterShards = 3
	clusterSlots  = 16384
)

// Cluster is a Redis Cluster of three shards. The fields name the roles at its start.
type Cluster struct {
	Primaries []*Redis
	Replicas  []*Redis // Replicas[i] follows Primaries[i].
	Client    *redis.ClusterClient
}

// StartCluster starts three primaries.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	return startCluster(t, 0)
}

// StartReplicatedCluster starts three primaries with a replica each.
func StartReplicatedCluster(t testing.TB) *Cluster {
	t.Helper()
	return startCluster(t, clusterShards)
}

func startCluster(t testing.TB, replicas int) *Cluster {
	t.Helper()
	var servers []*Redis
	for i := range clusterShards + replicas {
		busPort := portOf(FreeAddr())
		server := StartRedis(t,
			"--cluster-enabled", "yes",
			"--cluster-port", busPort,
			"--cluster-node-timeout", "2000",
			"--cluster-replica-validity-factor", "0",
			"--repl-ping-replica-period", "1",
		)
		if i < clusterShards {
			server.Do(t, "CLUSTER", "SET-CONFIG-EPOCH", i+1)
			server.Do(t, "CLUSTER", "ADDSLOTSRANGE", i*clusterSlots/clusterShards, (i+1)*clusterSlots/clusterShards-1)
		}
		for _, earlier := range servers {
			earlier.Do(t, "CLUSTER", "MEET", "127.0.0.1", portOf(server.Addr), busPort)
		}
		servers = append(servers, server)
	}
	c := &Cluster{Primaries: servers[:clusterShards], Replicas: servers[clusterShards:]}
	c.awaitAgreement(t, 0)
	for i, replica := range c.Replicas {
		replica.Do(t, "CLUSTER", "REPLICATE", c.Primaries[i].Do(t, "CLUSTER", "MYID").Val())
	}
	for _, replica := range c.Replicas {
		replica.AwaitSynced(t)
	}
	c.awaitAgreement(t, replicas)

	options, err := redis.ParseClusterURL(c.URL())
	Must(t, err)
	c.Client = redis.NewClusterClient(options)
	t.Cleanup(func() { c.Client.Close() })
	return c
}

// awaitAgreement waits until every server is up and knows that many replicas.
func (c *Cluster) awaitAgreement(t testing.TB, replicas int) {
	t.Helper()
	ctx := context.Background()
	for _, server := range c.Servers() {
		server.await(t, "join the cluster", func() bool {
			return strings.Contains(server.Client.ClusterInfo(ctx).Val(), "cluster_state:ok") &&
				strings.Count(server.Client.ClusterNodes(ctx).Val(), "slave ") == replicas
		})
	}
}

// Servers lists the primaries, then the replicas.
func (c *Cluster) Servers() []*Redis { return slices.Concat(c.Primaries, c.Replicas) }

// URL is the cluster's address in go-redis's form.
func (c *Cluster) URL() string { return seedURL(c.Primaries) }

// Option implements Store.
func (c *Cluster) Option() string { return "cluster " + c.URL() }
