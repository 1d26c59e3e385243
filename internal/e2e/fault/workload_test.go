package fault

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	readersPerNode = 8
	writersPerNode = 4
	// Writes are paced by reads, so that the share of hits is alike on any machine.
	readsPerWrite = 30
	readsPerEvent = 200
)

// workload is the clients. Each keeps to one node, so a stuck node stalls no other's load.
type workload struct {
	*system
	clients sync.WaitGroup
	stop    func()
}

// startWorkload makes each reader pause that long between its reads.
func startWorkload(s *system, pause time.Duration) *workload {
	ctx, cancel := context.WithCancel(context.Background())
	w := &workload{system: s}
	w.stop = func() {
		cancel()
		w.clients.Wait()
	}
	s.t.Cleanup(w.stop)
	repeat := func(step func(*rand.Rand)) {
		random := s.newRandom()
		w.clients.Go(func() {
			for ctx.Err() == nil {
				step(random)
			}
		})
	}
	onTurn := func(turns chan struct{}, step func(*rand.Rand)) {
		repeat(func(random *rand.Rand) {
			select {
			case <-turns:
				step(random)
			case <-ctx.Done():
			}
		})
	}

	eventTurns := make(chan struct{})
	onTurn(eventTurns, func(random *rand.Rand) { w.announce(ctx, random) })
	for node := range s.nodes {
		writeTurns := make(chan struct{})
		for range writersPerNode {
			onTurn(writeTurns, func(random *rand.Rand) { w.write(node, random) })
		}
		repeat(func(random *rand.Rand) {
			select {
			case topic := <-s.signals[node]:
				w.read(node, pick(random, s.api.readsOf(topic)))
			case <-ctx.Done():
			}
		})
		for range readersPerNode {
			repeat(func(random *rand.Rand) {
				w.read(node, pick(random, s.api.reads))
				offerTurn(writeTurns, random, readsPerWrite)
				offerTurn(eventTurns, random, readsPerEvent)
				time.Sleep(pause)
			})
		}
	}
	return w
}

func offerTurn(turns chan<- struct{}, random *rand.Rand, oneIn int) {
	if random.IntN(oneIn) == 0 {
		select {
		case turns <- struct{}{}:
		default:
		}
	}
}

func (w *workload) send(node int, o *operation) (call Call, body []byte) {
	call = Call{Span: Span{Start: w.now()}, Node: node, Name: o.name(), Gated: o.viewer != nil, SignsOut: o.signsOut}
	header := o.header
	if o.method != http.MethodGet {
		header = slices.Concat(header, []string{nodeHeader, strconv.Itoa(node)})
	}
	reply, err := w.nodes[node].Try(context.Background(), o.method, o.path, nil, header...)
	call.End = w.now()
	if err != nil {
		call.CacheStatus = err.Error()
		time.Sleep(10 * time.Millisecond) // A node that is down refuses at once.
		return call, nil
	}
	call.Status = reply.Status
	call.CacheStatus = reply.Header.Get("Cache-Status")
	return call, []byte(reply.Body)
}

func (w *workload) read(node int, o *operation) Read {
	call, body := w.send(node, o)
	r := Read{Call: call, Want: o.rows}
	_ = json.Unmarshal(body, &r.Got) // The checker takes missing rows for another's response.
	if o.viewer != nil && o.viewer.account != nil {
		// Passing the gate is itself a read of the account's standing.
		yes := w.backend.lastYes(*o.viewer.account)
		if call.Status == http.StatusForbidden {
			r.Want = []Row{yes}
		} else {
			r.Want = append(slices.Clone(r.Want), yes)
			r.Got = append(r.Got, yes)
		}
	}
	w.record(func(h *History) { h.Reads = append(h.Reads, r) })
	return r
}

func (w *workload) write(node int, random *rand.Rand) {
	o := pick(random, w.api.writes)
	call, body := w.send(node, o)
	var made Row
	if call.succeeded() {
		if err := json.Unmarshal(body, &made); err != nil || made.Topic != o.rows[0].Topic {
			w.t.Errorf("%s answered %q", call, body)
		}
	}
	w.finishWrite(Write{Call: call, Topic: o.rows[0].Topic, Version: made.Version}, random)
}

// finishWrite reads the topic on every node at once: the likeliest moment for an
// old value. On a paused node these reads are waiting when it wakes.
func (w *workload) finishWrite(write Write, random *rand.Rand) {
	affected := w.api.readsOf(write.Topic)
	for node := range w.nodes {
		o := pick(random, affected)
		w.clients.Go(func() { w.read(node, o) })
	}
	w.record(func(h *History) { h.Writes = append(h.Writes, write) })
}

func (a *api) readsOf(topic string) []*operation {
	return slices.DeleteFunc(slices.Clone(a.reads), func(o *operation) bool { return !o.dependsOn(topic) })
}

func (o *operation) dependsOn(topic string) bool {
	return slices.ContainsFunc(o.rows, func(row Row) bool { return row.Topic == topic }) ||
		o.viewer != nil && o.viewer.account != nil && standing(*o.viewer.account) == topic
}

// announce changes the backend behind the cache's back, and sends an event until one is acknowledged.
func (w *workload) announce(ctx context.Context, random *rand.Rand) {
	e := pick(random, w.api.events)
	call := Call{Span: Span{Start: w.now()}, Node: NoNode, Name: fmt.Sprint("event ", e.fields), Status: http.StatusOK}
	version := w.backend.raise(e.topic)
	for !w.deliver(ctx, e) {
		if ctx.Err() != nil {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
	call.End = w.now()
	w.finishWrite(Write{Call: call, Topic: e.topic, Version: version}, random)
}

// deliver gives up after a second: a fault may have taken the entry, or its consumer.
func (w *workload) deliver(ctx context.Context, e event) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	id, err := w.redis.XAdd(ctx, &redis.XAddArgs{Stream: eventStream, Values: e.fields}).Result()
	for err == nil {
		var done bool
		done, err = acknowledged.Run(ctx, w.redis, []string{eventStream}, id).Bool()
		if done {
			return true
		}
		time.Sleep(2 * time.Millisecond)
	}
	return false
}

// acknowledged holds if the entry is still there, has been delivered, and is not pending.
// It is a script so that it sees one state of one server. There is one producer, so the entry is the last.
var acknowledged = redis.NewScript(`
	if #redis.call('XRANGE', KEYS[1], ARGV[1], ARGV[1]) == 0 then return redis.error_reply('the entry is lost') end
	local group = redis.call('XINFO', 'GROUPS', KEYS[1])[1]
	if not group then return 0 end
	local name, lastDelivered = group[2], group[8]
	return lastDelivered == ARGV[1] and #redis.call('XPENDING', KEYS[1], name, ARGV[1], ARGV[1], 1) == 0 and 1 or 0`)
