package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// A fleet is nodes on one Redis. The first takes the writes.
type fleet struct {
	redis *rig.Redis
	nodes []*rig.Node
}

// usage has a fleet's counters, by their names in the report.
type usage map[string]float64

const (
	commands  = "commands"
	published = "messages published"
	sent      = "writes to sockets"
	sentBytes = "bytes sent"
	redisCPU  = "µs of CPU"
	writerCPU = "µs of CPU in the writing node"
	otherCPU  = "µs of CPU in each other node"
)

var ofRedis = []string{commands, published, sent, sentBytes, redisCPU}

var fleetSizes = []int{3, 10, 30}

// measureIdle lets one fleet grow, and reports what it costs with no request at all.
func measureIdle(b *bench) {
	f := fleet{redis: rig.StartRedis(b)}
	var smallest float64
	for _, size := range fleetSizes {
		f.nodes = append(f.nodes, b.startFleet(rig.Site{Directive: itemRoute}, f.redis, size-len(f.nodes))...)
		time.Sleep(time.Second) // Each node learns of the new ones.
		var idle []usage
		for range b.rounds {
			idle = append(idle, f.idleSecond(b))
		}
		cpu := median(figures(idle, func(u usage) float64 { return u[redisCPU] }))
		smallest = cmp.Or(smallest, cpu)
		at := fmt.Sprintf("%d nodes: ", size)
		b.report(at+"Redis, for an idle second", "%.1f x the CPU for %d nodes; %s",
			cpu/smallest, fleetSizes[0], listUsage(idle, ofRedis...))
		b.report(at+"Caddy, for an idle second", "%s", listUsage(idle, otherCPU))
	}
}

func measurePurge(b *bench) {
	for _, size := range fleetSizes {
		f := fleet{redis: rig.StartRedis(b)}
		f.nodes = b.startFleet(rig.Site{Directive: itemRoute}, f.redis, size)
		var added []float64
		var purges []usage
		for range b.rounds {
			added = append(added, inMillis(b.purgeCost(f.nodes...)))
			purges = append(purges, f.onePurge(b, f.idleSecond(b)))
		}
		at := fmt.Sprintf("%d nodes: ", size)
		b.report(at+"exact purge", "%s ms added to the write", spread(added, 2))
		b.report(at+"Redis, for a purge", "%s", listUsage(purges, ofRedis...))
		b.report(at+"Caddy, for a write with a purge", "%s", listUsage(purges, writerCPU, otherCPU))
		b.cleanUp()
	}
}

// idleSecond includes what Redis does with no client at all.
func (f fleet) idleSecond(b *bench) usage {
	used, seconds := f.during(b, func() { time.Sleep(time.Duration(b.seconds) * time.Second) })
	for name := range used {
		used[name] /= seconds
	}
	return used
}

// onePurge is the mean of writes in turn, each to a key that every node holds, less what the idle fleet uses.
func (f fleet) onePurge(b *bench, idleSecond usage) usage {
	requests := items(keyCount, keyCount+latencySamples, 1)
	for _, node := range f.nodes {
		b.warm(node.Client, requests, fromMemory)
	}
	used, seconds := f.during(b, func() {
		for _, r := range requests {
			f.nodes[0].Send(b, http.MethodPut, r.path, nil).WantStatus(b, http.StatusNoContent)
		}
		time.Sleep(afterwork)
	})
	rig.Must(b, sendAll(f.nodes[len(f.nodes)-1].Client, requests, "!hit"))
	for name := range used {
		used[name] = (used[name] - idleSecond[name]*seconds) / latencySamples
	}
	return used
}

func (f fleet) during(b *bench, work func()) (used usage, seconds float64) {
	time.Sleep(afterwork) // of what came before
	// Reading Redis's counters takes its CPU, so that is read inside them.
	f.redis.Do(b, "CONFIG", "RESETSTAT")
	before := f.cpuTimes(b)
	start := time.Now()
	work()
	seconds = time.Since(start).Seconds()
	used = f.cpuTimes(b)
	for name := range used {
		used[name] -= before[name]
	}

	info, err := f.redis.Client.Info(context.Background(), "all").Bytes()
	rig.Must(b, err)
	count := func(field string) float64 {
		value, _ := strconv.ParseFloat(find(field+`(\d+)`, info), 64) // A command that never ran has no line.
		return value
	}
	const ownReset = 1
	used[commands] = count("total_commands_processed:") - ownReset
	used[published] = count("cmdstat_publish:calls=")
	used[sent] = count("total_writes_processed:") - ownReset
	used[sentBytes] = count("total_net_output_bytes:")
	return used, seconds
}

func (f fleet) cpuTimes(b *bench) usage {
	times := usage{
		redisCPU:  inMicros(b.cpuTime(f.redis.Process)),
		writerCPU: inMicros(b.cpuTime(f.nodes[0].Process)),
	}
	others := f.nodes[1:]
	for _, node := range others {
		times[otherCPU] += inMicros(b.cpuTime(node.Process)) / float64(len(others))
	}
	return times
}

func listUsage(rounds []usage, names ...string) string {
	var parts []string
	for _, name := range names {
		values := figures(rounds, func(u usage) float64 { return u[name] })
		decimals := 0
		if median(values) < 100 {
			decimals = 1
		}
		parts = append(parts, spread(values, decimals)+" "+name)
	}
	return strings.Join(parts, "; ")
}
