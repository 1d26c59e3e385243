package fault

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const nodeCount = 3

// system is three nodes on one Redis of any topology, and the record of what happens to them.
type system struct {
	topology
	t       *testing.T
	api     *api
	backend *backend
	nodes   []*rig.Node
	sites   []rig.Site
	random  *rand.Rand // For the test's own goroutine.
	began   time.Time
	probes  int
	// signals carry to each node's clients the topics that the backend has just committed.
	signals [nodeCount]chan string

	mu      sync.Mutex
	history History
}

// A topology is a running Redis.
type topology struct {
	sentinels []*rig.Redis
	servers   []*rig.Redis          // Those that hold data, replicas too.
	redis     redis.UniversalClient // The backend's own client.
	stores    []rig.Store           // One for each node.

	// Each node's way to Redis. Sentinel and Cluster tell their clients what to dial, so they have none.
	links  []*rig.Link
	relays []*subscriberRelay
}

func standalone(t *testing.T) topology {
	server := rig.StartRedis(t)
	top := topology{
		servers: []*rig.Redis{server},
		redis:   redis.NewClient(&redis.Options{Addr: server.Addr, ContextTimeoutEnabled: true}),
	}
	for range nodeCount {
		relay := startSubscriberRelay(t, server.Addr)
		link := rig.StartLink(t, relay.addr)
		top.relays = append(top.relays, relay)
		top.links = append(top.links, link)
		top.stores = append(top.stores, link)
	}
	return top
}

func sentinel(t *testing.T) topology {
	s := rig.StartSentinel(t)
	options, err := redis.ParseFailoverURL(s.URL())
	rig.Must(t, err)
	options.ContextTimeoutEnabled = true
	return topology{
		sentinels: s.Sentinels,
		servers:   s.Servers,
		redis:     redis.NewFailoverClient(options),
		stores:    []rig.Store{s, s, s},
	}
}

func cluster(t *testing.T) topology {
	c := rig.StartReplicatedCluster(t)
	options, err := redis.ParseClusterURL(c.URL())
	rig.Must(t, err)
	options.ContextTimeoutEnabled = true
	return topology{servers: c.Servers(), redis: redis.NewClusterClient(options), stores: []rig.Store{c, c, c}}
}

func startSystem(t *testing.T, binary string, top topology) *system {
	t.Cleanup(func() { top.redis.Close() })
	s := &system{topology: top, t: t, api: newAPI(), random: rand.New(rand.NewPCG(*seed, 0)), began: time.Now()}
	for node := range s.signals {
		s.signals[node] = make(chan string, 1)
	}
	s.backend = startBackend(t, s.api, s.newRandom(), s.committed)
	proxy := "reverse_proxy " + s.backend.addr + "\n"
	for _, store := range top.stores {
		site := rig.Site{
			Store:     store,
			Directive: directive,
			Before:    "handle /wiki/* {\nredis_cache {\n" + wikiDirective + "\n}\n" + proxy + "}\n" + proxy,
			// At the default, a busy test machine would be an outage that no window accounts for.
			Options: "timeout 500ms\nevents stream " + eventStream,
		}
		s.sites = append(s.sites, site)
		s.nodes = append(s.nodes, rig.StartBinary(t, binary, site))
	}
	s.logIn()
	s.awaitCaching()
	return s
}

func (s *system) newRandom() *rand.Rand { return rand.New(rand.NewPCG(s.random.Uint64(), 0)) }

func (s *system) now() time.Duration { return time.Since(s.began) }

func (s *system) record(change func(*History)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.history)
}

// committed records a fenced write's commit, and signals it as a backend would by socket.
func (s *system) committed(commit Commit) {
	commit.At = s.now()
	s.record(func(h *History) { h.Commits = append(h.Commits, commit) })
	for _, signals := range s.signals {
		select {
		case signals <- commit.Topic:
		default:
		}
	}
}

func (s *system) readCount() (count int) {
	s.record(func(h *History) { count = len(h.Reads) })
	return count
}

// logIn writes the sessions, as the backend would when its users sign in again.
func (s *system) logIn() {
	for _, v := range s.api.viewers {
		record := map[string]any{"cookie": struct{}{}, "classId": v.class}
		if v.account != nil {
			record["accountId"] = *v.account
		}
		text, err := json.Marshal(record)
		rig.Must(s.t, err)
		rig.Eventually(s.t, "Redis takes a session", func() bool {
			return s.redis.Set(s.t.Context(), "sess:"+v.session, text, 24*time.Hour).Err() == nil
		})
	}
}

// awaitCaching waits until every node has stored new keys, enough to meet each
// shard, and serves them from memory. A node does neither while it owes a purge.
func (s *system) awaitCaching() {
	for _, node := range s.nodes {
		for range len(s.servers) {
			s.probes++
			node.WarmMemory(s.t, fmt.Sprint("/probes/", s.probes))
		}
	}
}

// primaries waits until the servers have settled in their roles.
func (s *system) primaries() []*rig.Redis {
	var primaries []*rig.Redis
	rig.Eventually(s.t, "each shard has one primary", func() bool {
		primaries = nil
		for _, server := range s.servers {
			if server.IsPrimary() {
				primaries = append(primaries, server)
			}
		}
		return len(primaries) == (len(s.servers)+1)/2
	})
	return primaries
}
