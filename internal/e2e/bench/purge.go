package main

import (
	"context"
	"net/http"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const latencySamples = 300

func (b *bench) startFleet(site rig.Site, server *rig.Redis, size int) []*rig.Node {
	o := b.startOrigin(productJSON(smallBody))
	var nodes []*rig.Node
	for range size {
		nodes = append(nodes, b.startNode(site, server, o))
	}
	return nodes
}

// purgeCost alternates writes that purge a key which every node holds with writes that match no rule.
func (b *bench) purgeCost(nodes ...*rig.Node) time.Duration {
	write := func(path string) time.Duration {
		start := time.Now()
		nodes[0].Send(b, http.MethodPut, path, nil)
		return time.Since(start)
	}
	for _, node := range nodes {
		b.warm(node.Client, items(0, latencySamples, 1), fromMemory)
	}
	var purging, plain []time.Duration
	for id := range latencySamples {
		for _, node := range nodes {
			node.WarmMemory(b, itemPath(id))
		}
		plain = append(plain, write("/uncached"))
		purging = append(purging, write(itemPath(id)))
		nodes[len(nodes)-1].Get(b, itemPath(id)).Want(b, "!hit", "stored")
	}
	return median(purging) - median(plain)
}

const eventStream = "changes"

func changed(id int) *redis.XAddArgs {
	return &redis.XAddArgs{Stream: eventStream, Values: []any{"type", "Changed", "id", id}}
}

func measureEvents(b *bench) {
	server := rig.StartRedis(b)
	node := b.startFleet(rig.Site{
		Options:   "events stream " + eventStream,
		Directive: "ttl 1h\nroute /items/:id {\npurge_on event Changed id={event.id}\n}",
	}, server, 1)[0]
	b.eventLatency(node, server.Client)
	b.eventDrain(node, server.Client)
}

// eventLatency lasts from before the XADD until a polling client has a response from the backend.
func (b *bench) eventLatency(node *rig.Node, client *redis.Client) {
	var latencies []time.Duration
	for id := range latencySamples {
		node.WarmMemory(b, itemPath(id))
		start := time.Now()
		rig.Must(b, client.XAdd(context.Background(), changed(id)).Err())
		for node.Get(b, itemPath(id)).Has("hit") {
			if time.Since(start) > rig.Patience {
				b.Fatalf("an event did not purge %s", itemPath(id))
			}
		}
		latencies = append(latencies, time.Since(start))
	}
	b.report("Stream event to a fresh response", "%s, median", millis(median(latencies)))
}

// eventDrain times a backlog in which each event purges another stored entry, up to the last acknowledgement.
func (b *bench) eventDrain(node *rig.Node, client *redis.Client) {
	const (
		first   = keyCount
		backlog = 20_000
	)
	ctx := context.Background()
	entries := items(first, first+backlog, 1)
	rig.Must(b, sendAll(node.Client, entries, "stored"))
	var last *redis.StringCmd
	start := time.Now()
	_, err := client.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		for id := range backlog {
			last = tx.XAdd(ctx, changed(first+id))
		}
		return nil
	})
	rig.Must(b, err)
	rig.Eventually(b, "the backlog is acknowledged", func() bool {
		groups := client.XInfoGroups(ctx, eventStream).Val()
		return len(groups) == 1 && groups[0].LastDeliveredID == last.Val() && groups[0].Pending == 0
	})
	took := time.Since(start)
	rig.Must(b, sendAll(node.Client, entries, "!hit"))
	b.report("Stream events that one node drains",
		"%s/s, of a backlog of %s", whole(backlog/took.Seconds()), whole(backlog))
}
