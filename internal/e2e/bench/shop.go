package main

import (
	"fmt"
	"log"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/apps"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// The environments in which a server runs.
const (
	withAdapter      = ""
	withExactAdapter = "CACHE_READS=exact"
	withoutAdapter   = "ADAPTER=off"
	// withOwnCache follows Directus's guide to its cache. The Redis is added when it starts.
	withOwnCache = withoutAdapter + " CACHE_ENABLED=true CACHE_STORE=redis CACHE_AUTO_PURGE=true CACHE_TTL=1h " +
		"CACHE_STATUS_HEADER=X-Cache"
)

const (
	// A new server is slow until it has loaded its code, and its adapter has met the statements. Node also compiles.
	wagtailWarmUp  = 200
	directusWarmUp = 1500
	// A proxy whose entries end with each write needs only its connections.
	shortWarmUp = 50
	// Each round's warm-up has a series of its own.
	warmUpSeeds = 1_000_000
)

var readSetRules = regexp.MustCompile(`(\s*purge_on reads .*)+`)

// A shop is examples/directus or examples/wagtail, with its members signed in.
type shop struct {
	apps.App
	title   string
	example *rig.Example
	servers map[string]*rig.Server // by environment
	warmUp  int                    // the requests that a new server gets
	members []apps.Session
	reads   []apps.Read // the most popular first
	texts   *texts
}

func measureDirectus(b *bench) {
	b.measureShop(b.startShop("Directus", apps.NewDirectus, directusWarmUp), b.proxies)
}

func measureWagtail(b *bench) {
	words := slices.DeleteFunc(slices.Clone(b.proxies), func(w string) bool { return slices.Contains(onlyDirectus, w) })
	b.measureShop(b.startShop("Wagtail", apps.NewWagtail, wagtailWarmUp), words)
}

// measureShop is the headline: a real application with many URLs, whose users are signed in and write.
func (b *bench) measureShop(s *shop, words []string) {
	for _, percent := range b.writes {
		var proxies []*proxy
		for _, word := range words {
			proxies = append(proxies, b.proxyBefore(s, word))
		}
		if len(proxies) > 0 {
			b.hold(b.shopContest(s, proxies, percent))
		}
	}
	if b.adapterRequests > 0 && slices.Contains(words, "reads") {
		b.measureAdapter(s, "the adapter", withAdapter)
	}
	if b.adapterRequests > 0 && slices.Contains(words, "exact") {
		b.measureAdapter(s, "the adapter and `"+withExactAdapter+"`", withExactAdapter)
	}
}

func (b *bench) shopContest(s *shop, proxies []*proxy, percent float64) contest {
	requestsPerWrite := int(math.Round(100 / percent))
	return contest{
		app:     fmt.Sprintf("%s, %g%% writes", s.title, percent),
		chart:   fmt.Sprintf("%s-%g.svg", s.example.Name, percent),
		proxies: proxies,
		run: func(p *proxy, client proxyClient, round int) runResult {
			warmUp := shortWarmUp
			if p.outlivesWrites {
				warmUp = b.warmUp
			}
			b.play(s.workload(warmUpSeeds+round, requestsPerWrite), client, afterRequests(warmUp))
			return b.play(s.workload(round, requestsPerWrite), client, afterRequests(b.requests))
		},
		method: fmt.Sprintf("%s on PostgreSQL %s, %d URLs, %d members. A run has %s requests, of which %d are writes. "+
			"Read sets start cold, and get %s requests of the same mix first.",
			s.title, b.postgresVersion(s.example.Postgres), len(s.reads), apps.Members,
			whole(b.requests), b.requests/requestsPerWrite, whole(b.warmUp)),
	}
}

func (b *bench) startShop(title string, newApp apps.NewApp, warmUp int) *shop {
	s := &shop{
		title:   title,
		example: rig.InstallExample(b, strings.ToLower(title), "autovacuum=on", "shared_buffers=128MB"),
		texts:   newTexts(),
		warmUp:  warmUp,
	}
	first := s.example.Serve(b, withoutAdapter)
	s.App = newApp(b, s.example, first)
	s.reads = apps.Ranked(s.Reads())
	for n := range apps.Members {
		s.members = append(s.members, apps.SignIn(b, s, first.Client, apps.Member(n+1)))
	}
	s.servers = map[string]*rig.Server{withoutAdapter: first}
	b.readDirectly(s, withoutAdapter, warmUpSeeds, s.warmUp)
	return s
}

// server starts a server when it is first needed. The servers of a shop share its database.
func (b *bench) server(s *shop, env string, more ...string) *rig.Server {
	if s.servers[env] == nil {
		log.Printf("starting %s with %q", s.title, env)
		s.servers[env] = s.example.Serve(b, append(strings.Fields(env), more...)...)
		b.readDirectly(s, env, warmUpSeeds, s.warmUp)
	}
	return s.servers[env]
}

func (b *bench) proxyBefore(s *shop, word string) *proxy {
	plain := b.server(s, withoutAdapter)
	switch word {
	case "none":
		return plainBefore(plain.Client)
	case "nginx":
		return nginxBefore(plain.Client)
	case "varnish":
		return varnishBefore(plain.Client, bansAll, varnishBanningAll)
	case "own":
		return b.directusCache(s)
	case "table":
		file := readSetRules.ReplaceAllString(s.example.Caddyfile(b).Text(), "\npurge_on table *")
		return s.ours("Ours, table *", rig.Caddyfile(file), plain)
	case "reads":
		return b.withReadSets(s, "Ours, read sets", withAdapter)
	default:
		return b.withReadSets(s, "Ours, exact read sets", withExactAdapter)
	}
}

func (b *bench) withReadSets(s *shop, name, env string) *proxy {
	p := s.ours(name, s.example.Caddyfile(b), b.server(s, env))
	p.outlivesWrites = true
	return p
}

func (s *shop) ours(name string, file rig.Caddyfile, server *rig.Server) *proxy {
	return &proxy{name: name, ours: true, start: func(b *bench) proxyClient {
		node := s.example.StartCaddy(b, file, rig.StartRedis(b), "", server)
		return proxyClient{node.Client, server.Client, ourHit}
	}}
}

// directusCache stands behind the plain proxy, and so also sees the writes that go past that.
func (b *bench) directusCache(s *shop) *proxy {
	if s.servers[withOwnCache] == nil {
		b.server(s, withOwnCache, "REDIS="+rig.StartRedis(b).URL())
	}
	server := s.servers[withOwnCache]
	return &proxy{name: "Directus's own cache", start: func(b *bench) proxyClient {
		// It has missed the writes of the others' runs, and a write empties it.
		s.AddComment(s.members[0], apps.Articles, "Well said.").Send(b, server.Client)
		return proxyClient{b.startPlainProxy(server.Client), server.Client, peerHit}
	}}
}
