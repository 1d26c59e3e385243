package main

import (
	"fmt"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	itemRoute = "ttl 1h\nroute /items/:id {\npurge_on PUT /items/:id\npurge_on PUT /items\n}"
	memoryOff = "memory off"
)

var (
	respond              = responding("respond", "", smallBody)
	respondWithMetrics   = responding("respond-metrics", "metrics", smallBody)
	memoryHit            = caching("memory-hit", rig.Site{Directive: itemRoute}, fromMemory)
	memoryHitWithMetrics = caching("memory-hit-metrics", rig.Site{Global: "metrics", Directive: itemRoute}, fromMemory)
	redisHit             = caching("redis-hit", rig.Site{Options: memoryOff, Directive: itemRoute}, fromRedis)

	storedGzip = gzipping("stored-gzip", "encode gzip\n")
	caddyGzip  = gzipping("caddy-encode", "")
)

// cache is a node on a Redis and a backend of its own, so that their counters are its alone.
func (b *bench) cache(site rig.Site, o *origin, requests []request, tier string) *target {
	redis := rig.StartRedis(b)
	node := b.startNode(site, redis, o)
	return &target{
		client:   node.Client,
		node:     node,
		origin:   o,
		redis:    redis,
		requests: requests,
		want:     []string{"hit", tier},
	}
}

func (b *bench) startNode(site rig.Site, redis *rig.Redis, o *origin) *rig.Node {
	site.Store = redis
	site.Before += "\nreverse_proxy " + o.addr
	return rig.StartBinary(b, b.caddy, site)
}

// responding has no braces in its body, which Caddy would search for placeholders.
func responding(name, global string, size int) *contender {
	return &contender{name, func(b *bench) *target {
		const form = "{\nadmin $ADMIN\nauto_https off\n%s\n}\n:$PORT {\nbind 127.0.0.1\nrespond %s\n}\n"
		node := rig.StartNode(b, rig.Caddyfile(fmt.Sprintf(form, global, strings.Repeat("x", size))))
		return &target{client: node.Client, node: node, requests: items(0, keyCount, 1)}
	}}
}

func caching(name string, site rig.Site, tier string) *contender {
	return &contender{name, func(b *bench) *target {
		return b.cache(site, b.startOrigin(productJSON(smallBody)), items(0, keyCount, 1), tier)
	}}
}

// spotCheckedHit has the README's config, under which spot checks are on.
var spotCheckedHit = &contender{"memory-hit-spot-checks", func(b *bench) *target {
	site := rig.Site{Directive: "ttl 1h\nscope private\npurge_on any\nroute /*"}
	t := caching("", site, fromMemory).start(b)
	t.spotChecks = true
	return t
}}

// manyRoutes spreads the keys evenly over 200 routes.
var manyRoutes = &contender{"200-routes", func(b *bench) *target {
	const routes = 200
	directive := "ttl 1h\n"
	for route := range routes {
		const form = "route /items%[1]d/:id {\npurge_on PUT /items%[1]d/:id\npurge_on PUT /items%[1]d\n}\n"
		directive += fmt.Sprintf(form, route)
	}
	var requests []request
	for id := range keyCount {
		requests = append(requests, request{path: fmt.Sprintf("/items%d/%d", id%routes, id)})
	}
	return b.cache(rig.Site{Directive: directive}, b.startOrigin(productJSON(smallBody)), requests, fromMemory)
}}

// gzipping has Caddy's encode in front either way, and a memory tier that holds all the large bodies.
func gzipping(name, line string) *contender {
	return &contender{name, func(b *bench) *target {
		site := rig.Site{Options: "memory 256MiB", Before: "encode gzip", Directive: line + itemRoute}
		requests := items(0, keyCount, 1, "Accept-Encoding", "gzip")
		t := b.cache(site, b.startOrigin(productJSON(largeBody)), requests, fromMemory)
		t.client.WarmMemory(b, t.requests[0].path, t.requests[0].header...).WantHeader(b, "Content-Encoding", "gzip")
		return t
	}}
}
