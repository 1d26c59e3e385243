package fleet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	maxFenceNames = 1000
	// fencesAtOnce bounds how many fences one call reads, and how many are mended at once.
	fencesAtOnce = 64
	// liftWait is how long a write waits for others to lift its fence. One that lifts late only bypasses.
	liftWait = 20 * time.Millisecond
)

// fenceID is NODE:SERIAL:RAISED, with Redis's time in milliseconds.
type fenceID string

func (f *Fleet) newFenceID() fenceID {
	return fenceID(fmt.Sprintf("%s:%d:%d", f.node, f.serial.Add(1), f.Clock(time.Now()).UnixMilli()))
}

func (id fenceID) node() string {
	node, _, _ := strings.Cut(string(id), ":")
	return node
}

func (id fenceID) raised() int64 {
	at, _ := strconv.ParseInt(string(id[strings.LastIndexByte(string(id), ':')+1:]), 10, 64)
	return at
}

// Fences are those of all nodes. They are complete for as long as this node is Trusted: each
// heartbeat reads them, and a writer waits until this node has confirmed a new one or that trust is over.
func (f *Fleet) Fences() *store.Fences { return &f.fences.standing }

// Fence raises a fence on all nodes, for store.OpenWrite.
func (f *Fleet) Fence(expected *invalidate.Purge) (lift func()) {
	id := f.newFenceID()
	spelled := spellExpected(expected, maxFenceNames)
	f.fences.addOwn(id, expected, spelled)
	// If it does not reach Redis now, tendFences brings it there.
	_, _ = f.retry(func() error { return f.raise(id, spelled) })
	f.fences.noteSent(id)
	return sync.OnceFunc(func() {
		f.fences.remove(id)
		_ = f.liftOwn(id) // if this fails, tendFences lifts it later
	})
}

func (f *Fleet) raise(id fenceID, expected string) error {
	return f.tellOfFence(msgFence, memoryPermit, string(id), expected)
}

func (f *Fleet) lift(id fenceID) error { return f.tellOfFence(msgLift, liftWait, string(id)) }

// liftOwn lifts one of this node's fences on the others. While this node
// owes a purge, which may be that of the fence's write, it leaves the fence standing.
func (f *Fleet) liftOwn(id fenceID) error {
	if !f.outbox.OwesNoPurge() {
		return store.ErrOwed
	}
	return f.lift(id)
}

// tellOfFence raises or lifts a fence in Redis, and waits a while for the nodes' receipts.
// The fence is given as its id, followed for a raise by the purge that it covers.
func (f *Fleet) tellOfFence(kind string, wait time.Duration, fence ...string) error {
	messageID := f.NewID()
	message := strings.Join(slices.Concat([]string{kind, f.node, messageID}, fence), " ")
	args := []any{strings.TrimSuffix(f.channelOf(""), "}"), f.node, message}
	for _, word := range fence {
		args = append(args, word)
	}
	c, err := f.announce(messageID, f.call(fenceScript, []string{f.fencesKey()}, args...), f.sendAlone, usesTheCache)
	if err != nil {
		return err
	}
	if kind == msgLift {
		c.register.born = 0 // a lift need not wait for the nodes that a new register may lack
	}
	c.waitAtMost(wait)
	return nil
}

// learnFences brings the table up to date with the fences that a heartbeat has listed.
func (f *Fleet) learnFences(listed []fenceID, asked time.Time) error {
	unknown := f.fences.refresh(listed, f.node, asked)
	for ids := range slices.Chunk(unknown, fencesAtOnce) {
		args := []any{"hmget", f.fencesKey()}
		for _, id := range ids {
			args = append(args, string(id))
		}
		call := redisconn.Command(args...)
		if err := f.conn.Probe(call); err != nil {
			return err
		}
		for i, expected := range textsOf(call.Val()) {
			if expected != "" {
				f.fences.addListed(ids[i], invalidate.ParseNotice(expected).Purge())
			}
		}
	}
	return nil
}

// tendFences corrects the fences in Redis, in the background. It raises those of this node's that Redis
// lacks, lifts those whose lift did not arrive, and purges and lifts those of nodes that have died.
// The register is nil if the heartbeat has not read it.
func (f *Fleet) tendFences(r *register, listed []fenceID, asked time.Time) {
	var chores []func() error
	for _, id := range f.fences.unlisted(listed, asked) {
		chores = append(chores, func() error { return f.raiseAgain(id) })
	}
	for _, id := range listed {
		switch {
		case id.node() == f.node && f.fences.find(id) == nil:
			chores = append(chores, func() error { return f.liftOwn(id) })
		case id.node() != f.node && r != nil && r.abandoned(id):
			chores = append(chores, func() error { return f.purgeAbandoned(id) })
		}
	}
	if len(chores) == 0 || f.tending.Swap(true) {
		return
	}
	f.running.Go(func() {
		defer f.tending.Store(false)
		f.runChores(chores)
	})
}

// runChores runs many at once, since each may wait a whole permit. One that fails comes up again at the next heartbeat.
func (f *Fleet) runChores(chores []func() error) {
	for some := range slices.Chunk(chores, fencesAtOnce) {
		select {
		case <-f.closed:
			return
		default:
		}
		var running sync.WaitGroup
		for _, chore := range some {
			running.Go(func() { _ = chore() })
		}
		running.Wait()
	}
}

func (f *Fleet) raiseAgain(id fenceID) error {
	own := f.fences.find(id)
	if own == nil {
		return nil
	}
	return f.raise(id, own.spelled)
}

// abandoned reports whether a fence's node has been silent for registerLife.
func (r *register) abandoned(id fenceID) bool {
	if m, listed := r.members[id.node()]; listed {
		return r.left(m.seen, registerLife) <= 0
	}
	// The node may be alive and missing only because the register is new. So count
	// from when the register began, or from when the fence would have expired if that is earlier.
	lastSign := min(r.born, id.raised()+store.LongestFence.Milliseconds())
	return r.left(max(lastSign, id.raised()), registerLife) <= 0
}

// purgeAbandoned purges what a dead node's fence covers, since its write may have committed, and lifts the fence.
func (f *Fleet) purgeAbandoned(id fenceID) error {
	abandoned := f.fences.find(id)
	if abandoned == nil {
		return nil
	}
	purge := *abandoned.expected
	purge.Soft = false
	purge.Cause = "fence"
	confirmed, err := f.deliver(&purge)
	if err != nil {
		return err
	}
	confirmed()
	f.conn.Report.Quiet().Warn("a node has gone in the middle of a write: purged what it had fenced",
		zap.String("node", id.node()))
	if err := f.lift(id); err != nil {
		return err
	}
	f.fences.removeLifted(id)
	return nil
}
