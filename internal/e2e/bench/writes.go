package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const writeSamples = 2000

// withRoutes is a directive whose routes each have a rule of their own.
func withRoutes(routes int, outside string) rig.Site {
	site := rig.Site{Directive: "ttl 1h\n" + outside + "\n"}
	for route := range routes {
		site.Directive += fmt.Sprintf("route /items%[1]d/:id {\npurge_on PUT /edit%[1]d/:id\n}\n", route)
	}
	return site
}

// writeTimes takes turns among the nodes, and returns the median time of a write at each.
func (b *bench) writeTimes(path string, nodes ...*rig.Node) (medians []time.Duration) {
	times := make([][]time.Duration, len(nodes))
	for range writeSamples {
		for i, node := range nodes {
			start := time.Now()
			if reply := node.Send(b, http.MethodPut, path, nil); reply.Status >= http.StatusMultipleChoices {
				b.Fatal(reply)
			}
			times[i] = append(times[i], time.Since(start))
		}
	}
	for _, each := range times {
		medians = append(medians, median(each))
	}
	return medians
}

func measureWrites(b *bench) {
	for _, c := range []struct{ name, outside, path string }{
		{"that matches no rule", "", "/else"},
		{"that matches a route's rule", "", "/edit7/1"},
		{"that fires the fall-back", "purge_on any", "/else"},
		{"that fires a route's rule, and the fall-back for all others", "purge_on any", "/edit7/1"},
	} {
		few := b.startFleet(withRoutes(10, c.outside), rig.StartRedis(b), 1)[0]
		many := b.startFleet(withRoutes(1000, c.outside), rig.StartRedis(b), 1)[0]
		few.WarmMemory(b, "/items7/1")
		many.WarmMemory(b, "/items7/1")
		took := b.writeTimes(c.path, few, many)
		b.report("Write "+c.name+": 1,000 routes against 10",
			"%.2f x (%s against %s)", took[1].Seconds()/took[0].Seconds(), millis(took[1]), millis(took[0]))
		b.cleanUp()
	}
}

func measureFence(b *bench) {
	for _, size := range []int{1, 3} {
		plain := b.startFleet(rig.Site{Directive: itemRoute}, rig.StartRedis(b), size)
		fenced := b.startFleet(rig.Site{Directive: "fence\n" + itemRoute}, rig.StartRedis(b), size)
		for i := range size {
			plain[i].WarmMemory(b, itemPath(1))
			fenced[i].WarmMemory(b, itemPath(1))
		}
		took := b.writeTimes(itemPath(1), plain[0], fenced[0])
		b.report(fmt.Sprintf("`fence` in a fleet of %d", size),
			"%s added to a write of %s, median", millis(took[1]-took[0]), millis(took[0]))
		b.cleanUp()
	}
}
