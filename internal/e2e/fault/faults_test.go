package fault

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// A fault breaks something, lets the load meet it, and mends it.
type fault struct {
	name    string
	effects Effect
	// One of the two is set.
	onServer func(*system, *rig.Redis)
	onNode   func(s *system, node int)
}

// inject runs a fault on a random primary or node, and records its window.
func (s *system) inject(f fault) {
	server := pick(s.random, s.primaries())
	node := s.random.IntN(nodeCount)
	window := Window{Span: Span{Start: s.now()}, Fault: f.name, Effects: f.effects, Node: NoNode}
	if f.onNode != nil {
		window.Node = node
		f.onNode(s, node)
	} else {
		f.onServer(s, server)
	}
	if f.effects&SessionsLost != 0 {
		s.logIn()
	}
	s.awaitCaching()
	window.End = s.now()
	s.record(func(h *History) { h.Windows = append(h.Windows, window) })
	s.t.Log(window)
	s.hold(300, 600)
}

// hold leaves things as they are for a random number of milliseconds.
func (s *system) hold(least, most time.Duration) {
	time.Sleep(between(s.random, least*time.Millisecond, most*time.Millisecond))
}

// outlastPermit holds until the others have stopped waiting for a silent node, and have written more.
func (s *system) outlastPermit() { s.hold(1400, 2000) }

var (
	freeze = fault{
		name:    "freeze",
		effects: RedisAway | FenceLost,
		onServer: func(s *system, server *rig.Redis) {
			server.Freeze()
			s.hold(100, 900) // Too short for a failover.
			server.Thaw()
		},
	}

	freezeAndReload = fault{
		name:    "long freeze with a reload",
		effects: RedisAway | Disconnects | FenceLost,
		onServer: func(s *system, server *rig.Redis) {
			server.Freeze()
			s.outlastPermit()
			reload.onNode(s, s.random.IntN(nodeCount))
			server.Thaw()
		},
	}

	kill = fault{
		name:    "kill",
		effects: RedisAway | SessionsLost | FenceLost,
		onServer: func(s *system, server *rig.Redis) {
			server.Kill()
			s.hold(1, 1500)
			server.Restart(s.t)
		},
	}

	restore = fault{
		name:    "restore from a snapshot",
		effects: RedisAway | FenceLost,
		onServer: func(s *system, server *rig.Redis) {
			server.Do(s.t, "SAVE")
			s.hold(200, 500)
			server.Restart(s.t)
			server.DropSnapshot(s.t)
		},
	}

	flush = fault{
		name:    "flush",
		effects: SessionsLost | FenceLost,
		onServer: func(s *system, server *rig.Redis) {
			for range 3 {
				s.hold(50, 300)
				server.Do(s.t, "FLUSHALL")
			}
		},
	}

	dropConnections = fault{
		name:    "drop connections",
		effects: RedisAway | FenceLost,
		onServer: func(s *system, server *rig.Redis) {
			for range 3 {
				s.hold(50, 200)
				s.dropClients(server, pick(s.random, []string{"normal", "pubsub"}))
			}
		},
	}

	// Redis refuses writes whenever it cannot evict enough at once.
	evict = fault{
		name:     "evict",
		effects:  SessionsLost | RedisAway | FenceLost,
		onServer: (*system).evict,
	}

	fillUp = fault{
		name:    "out of memory",
		effects: RedisAway | FenceLost,
		onServer: func(s *system, server *rig.Redis) {
			server.Do(s.t, "CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", 1)
			s.hold(500, 1500)
			server.Do(s.t, "CONFIG", "SET", "maxmemory", 0)
		},
	}

	killPrimary = fault{
		name:    "failover to a lagging replica",
		effects: RedisAway | SessionsLost | FenceLost,
		onServer: func(s *system, primary *rig.Redis) {
			replica := s.replicaOf(primary)
			replica.Freeze()
			primary.Do(s.t, "CLIENT", "KILL", "TYPE", "replica")
			s.hold(200, 500)
			primary.Kill()
			replica.Thaw()
			s.awaitTakeover(replica)
			primary.DropSnapshot(s.t)
			primary.Restart(s.t)
		},
	}

	// The old primary wakes with its clients still connected, and takes itself for the primary a little longer.
	freezePrimary = fault{
		name:    "failover from a frozen primary",
		effects: RedisAway | FenceLost,
		onServer: func(s *system, primary *rig.Redis) {
			replica := s.replicaOf(primary)
			primary.Freeze()
			s.awaitTakeover(replica)
			s.hold(1, 1000)
			primary.Thaw()
		},
	}

	cutLink = fault{
		name:    "cut a link",
		effects: RedisAway | CutOff | FenceLost,
		onNode: func(s *system, node int) {
			s.links[node].Cut()
			s.hold(100, 2000)
			s.links[node].Restore()
		},
	}

	stallLink = fault{
		name:    "stall a link",
		effects: RedisAway | CutOff | FenceLost,
		onNode: func(s *system, node int) {
			s.links[node].Stall()
			s.outlastPermit()
			s.links[node].Restore()
		},
	}

	// The node's own purges get through, so this excuses nothing.
	silenceSubscriber = fault{
		name: "silence a subscriber",
		onNode: func(s *system, node int) {
			s.relays[node].silence.Lock()
			defer s.relays[node].silence.Unlock()
			s.outlastPermit()
		},
	}

	cutAndReload = fault{
		name:    "cut a link and reload",
		effects: RedisAway | CutOff | Disconnects | FenceLost,
		onNode: func(s *system, node int) {
			s.links[node].Cut()
			s.outlastPermit()
			reload.onNode(s, node)
			s.links[node].Restore()
		},
	}

	// What the node had asked of Redis has timed out when it wakes.
	pause = fault{
		name:    "pause",
		effects: RedisAway,
		onNode: func(s *system, node int) {
			s.nodes[node].Pause()
			s.outlastPermit()
			s.nodes[node].Resume()
		},
	}

	reload = fault{
		name:    "reload",
		effects: Disconnects,
		onNode: func(s *system, node int) {
			s.nodes[node].Reload(s.t, s.sites[node])
		},
	}

	// The new process has yet to reach Redis.
	crash = fault{
		name:    "crash a node in the middle of a write",
		effects: Disconnects | RedisAway | Starting,
		onNode:  (*system).crash,
	}

	// A slow machine may close the gates meanwhile. No late purge and no lost fence is excused.
	overload = fault{name: "overload", effects: RedisAway, onNode: (*system).overload}
)

// dropClients spares the sentinels, which would fail over after the fault's window has closed.
func (s *system) dropClients(server *rig.Redis, kind string) {
	list, _ := server.Do(s.t, "CLIENT", "LIST", "TYPE", kind).Text()
	for line := range strings.Lines(list) {
		id, _, _ := strings.Cut(strings.TrimPrefix(line, "id="), " ")
		if !strings.Contains(line, " name=sentinel-") {
			server.Do(s.t, "CLIENT", "KILL", "ID", id, "SKIPME", "yes")
		}
	}
}

// commitUnanswered returns once the backend has committed a write through a node, and holds back its answer.
func (s *system) commitUnanswered(node int, path string) (version int) {
	s.nodes[node].Begin(http.MethodPut, path, nil, nodeHeader, strconv.Itoa(node))
	select {
	case version = <-s.backend.held:
	case <-time.After(rig.Patience):
		s.t.Fatal("the write never reached the backend")
	}
	return version
}

// overload has many clients read large bodies through one node. They soon expire, so Redis carries many.
func (s *system) overload(node int) {
	const (
		clients = 48
		bodies  = 64
	)
	ctx, cancel := context.WithCancel(s.t.Context())
	var load sync.WaitGroup
	for range clients {
		random := s.newRandom()
		load.Go(func() {
			for ctx.Err() == nil {
				path := "/bulk/" + strconv.Itoa(random.IntN(bodies))
				if response, err := s.nodes[node].Open(ctx, http.MethodGet, path, nil); err == nil {
					_, _ = io.Copy(io.Discard, response.Body) // Only the load counts.
					response.Body.Close()
				}
			}
		})
	}
	s.outlastPermit()
	cancel()
	load.Wait()
}

// evict presses with ballast until Redis has evicted several times as many keys as it holds.
// The policy is random, so that hot markers, indexes and registers go as readily as entries.
func (s *system) evict(server *rig.Redis) {
	const ballastKeys = 200
	ballast := strings.Repeat("x", 8<<10)
	makeRoom := func() {
		server.Do(s.t, "CONFIG", "SET", "maxmemory-policy", "allkeys-random",
			"maxmemory", server.Stat(s.t, "used_memory")+int64(ballastKeys*len(ballast)))
	}
	makeRoom()
	goal := server.Stat(s.t, "evicted_keys") + 3*ballastKeys
	names := s.newRandom()
	rig.Eventually(s.t, "Redis evicts", func() bool {
		batch := s.redis.Pipeline()
		for range 40 {
			batch.Set(s.t.Context(), "ballast:"+strconv.FormatUint(names.Uint64(), 36), ballast, 10*time.Second)
		}
		_, _ = batch.Exec(s.t.Context()) // Redis may refuse some.
		if server.Client.DBSize(s.t.Context()).Val() == 0 {
			makeRoom() // The replication backlog has grown into all of it.
		}
		return server.Stat(s.t, "evicted_keys") > goal
	})
	server.Do(s.t, "CONFIG", "SET", "maxmemory", 0)
}

func (s *system) replicaOf(primary *rig.Redis) (replica *rig.Redis) {
	rig.Eventually(s.t, "the primary has a replica", func() bool {
		for _, server := range s.servers {
			if server.Follows(primary) {
				replica = server
			}
		}
		return replica != nil
	})
	return replica
}

// awaitTakeover includes each sentinel's announcement, at which clients drop their connections once more.
func (s *system) awaitTakeover(replica *rig.Redis) {
	rig.Eventually(s.t, "the replica takes over", replica.IsPrimary)
	for _, sentinel := range s.sentinels {
		rig.Eventually(s.t, "a sentinel announces the failover", func() bool {
			return strings.Contains(sentinel.Client.Info(s.t.Context(), "sentinel").Val(), "address="+replica.Addr)
		})
	}
}
