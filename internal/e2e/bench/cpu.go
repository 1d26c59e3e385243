package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	cpuConnections = 8
	// afterwork lets what a node does after its answers count too.
	afterwork = 50 * time.Millisecond

	plainProxy = "{\nadmin $ADMIN\nauto_https off\n}\n:$PORT {\nbind 127.0.0.1\nreverse_proxy %s\n}\n"
	// itemKeys matches the entries of itemRoute in Redis.
	itemKeys = "cache:items-id.*"
)

// A cpuCase is one kind of request, each for an id that no earlier one had.
type cpuCase struct {
	name, measure string
	method        string
	size          int // of the item's body
	count         int // in a round, for each of -seconds
}

var cpuCases = []cpuCase{
	{"miss-1kb", "CPU of a stored miss, 1 KB", http.MethodGet, smallBody, 4000},
	{"miss-100kb", "CPU of a stored miss, 100 KB", http.MethodGet, 100 << 10, 800},
	{"miss-3mb", "CPU of a stored miss, 3 MB", http.MethodGet, 3 << 20, 40},
	{"write", "CPU of a write with one exact purge", http.MethodPut, smallBody, 4000},
}

// A cpuSide is a Caddy that takes the requests of one case.
type cpuSide struct {
	cpuCase
	node  *rig.Node
	redis *rig.Redis // Nil for the plain proxy.

	nextID         int
	took           time.Duration // by the last run
	total, inRedis []float64     // microseconds a request, by round
}

func measureCPU(b *bench) {
	b.compareCPU("`reverse_proxy`", func(c cpuCase, o *origin) *cpuSide {
		return &cpuSide{cpuCase: c, node: rig.StartNode(b, rig.Caddyfile(fmt.Sprintf(plainProxy, o.addr)))}
	})
}

// compareCPU reports the CPU that each case costs the cache, as a ratio to what it costs a baseline.
func (b *bench) compareCPU(baselineName string, startBaseline func(cpuCase, *origin) *cpuSide) {
	for _, c := range cpuCases {
		c.count *= b.seconds
		o := b.startOrigin(precomputed(productJSON(c.size)))
		baseline := startBaseline(c, o)
		ours := b.startCachingSide(c, o)

		order := []*cpuSide{baseline, ours}
		for _, side := range order {
			side.run(b, func(load func()) { load() }) // The heap and the pools grow to their size.
		}
		for round := range b.rounds {
			for _, side := range order {
				side.run(b, func(load func()) { side.meter(b, load) })
			}
			log.Printf("round %d: %s: %.0f against %.0f µs",
				round+1, c.name, ours.total[round], baseline.total[round])
			slices.Reverse(order)
		}
		b.report(c.measure, "%s; %s µs, of which Redis %s, against %s µs",
			ratio(ours.total, baseline.total, baselineName),
			whole(median(ours.total)), whole(median(ours.inRedis)), whole(median(baseline.total)))
		if b.profiles != "" {
			ours.profile(b, "cpu-"+c.name)
			baseline.profile(b, "cpu-"+c.name+"-baseline")
		}
		b.cleanUp()
	}
}

func (b *bench) startCachingSide(c cpuCase, o *origin) *cpuSide {
	side := &cpuSide{cpuCase: c, redis: rig.StartRedis(b)}
	side.node = b.startNode(rig.Site{Options: rig.LongTimeout, Directive: itemRoute}, side.redis, o)
	side.node.WarmMemory(b, spareItem)
	return side
}

// run hands one round's load to the observer. What prepares and checks the load stays outside it.
func (s *cpuSide) run(b *bench, observe func(load func())) {
	requests := items(s.nextID, s.nextID+s.count, 1)
	s.nextID += s.count
	send := func(method string, want ...string) {
		start := time.Now()
		rig.Must(b, sendUnread(s.node.Client, method, requests, want...))
		time.Sleep(afterwork)
		s.took = time.Since(start)
	}
	switch {
	case s.redis == nil:
		observe(func() { send(s.method) })
	case s.method == http.MethodGet:
		s.dropEntries(b)
		observe(func() { send(s.method, "!hit", "stored") })
		s.wantEntries(b, s.count)
	default:
		s.dropEntries(b)
		send(http.MethodGet, "stored")
		s.wantEntries(b, s.count)
		observe(func() { send(s.method) })
		rig.Must(b, sendUnread(s.node.Client, http.MethodGet, requests, "!hit"))
	}
}

func (s *cpuSide) meter(b *bench, load func()) {
	read := func() (caddy, redis time.Duration) {
		if s.redis != nil {
			redis = b.cpuTime(s.redis.Process)
		}
		return b.cpuTime(s.node.Process), redis
	}
	caddyBefore, redisBefore := read()
	load()
	caddy, redis := read()
	s.total = append(s.total, inMicros(caddy-caddyBefore+redis-redisBefore)/float64(s.count))
	s.inRedis = append(s.inRedis, inMicros(redis-redisBefore)/float64(s.count))
}

func (s *cpuSide) profile(b *bench, name string) {
	seconds := int(math.Ceil(s.took.Seconds()))
	s.run(b, func(load func()) { b.profile(name, s.node, seconds, load) })
}

// dropEntries bounds Redis's memory. A flush would empty the node's memory tier too.
func (s *cpuSide) dropEntries(b *bench) {
	for keys := range slices.Chunk(s.redis.Keys(b, itemKeys), 100) {
		rig.Must(b, s.redis.Client.Del(context.Background(), keys...).Err())
	}
}

func (s *cpuSide) wantEntries(b *bench, want int) {
	rig.WantEqual(b, s.name+": entries in Redis", len(s.redis.Keys(b, itemKeys)), want)
}

// sendUnread is sendAll with few connections and any method. It keeps no body, to leave the cores to the servers.
func sendUnread(client rig.Client, method string, requests []request, want ...string) error {
	group, ctx := errgroup.WithContext(context.Background())
	for worker := range cpuConnections {
		group.Go(func() error {
			for i := worker; i < len(requests); i += cpuConnections {
				response, err := client.Open(ctx, method, requests[i].path, nil)
				if err != nil {
					return err
				}
				_, err = io.Copy(io.Discard, response.Body)
				response.Body.Close()
				if err != nil {
					return err
				}
				reply := &rig.Reply{Request: requests[i].path, Status: response.StatusCode, Header: response.Header}
				if reply.Status >= http.StatusMultipleChoices || !reply.Has(want...) {
					return fmt.Errorf("want a success with %v, got %q", want, reply)
				}
			}
			return nil
		})
	}
	return group.Wait()
}
