package fleet

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	beatInterval  = 250 * time.Millisecond
	retryInterval = 50 * time.Millisecond
	// shortestSettle lets a node that started during the outage, and so is in no register, find Redis too.
	shortestSettle = 2 * beatInterval
	longestSettle  = 3 * time.Second
)

var errFailover = errors.New("redis's history has changed")

// settling is the time after an outage in which another node may still owe a purge.
type settling struct {
	since int64 // Redis's time
	began time.Time
	nodes []string
}

func (f *Fleet) run(tried func()) {
	failures := 0
	for {
		if err := f.beat(); err != nil {
			failures++
			f.beatFailed(err, failures)
		} else {
			failures = 0
		}
		tried()
		select {
		case <-f.closed:
			return
		case <-f.conn.Tripped():
			time.Sleep(retryInterval / 5)
		case <-time.After(f.pauseAfter(failures)):
		}
	}
}

func (f *Fleet) beatFailed(err error, failures int) {
	f.conn.Trip(err)
	f.sawOutage = true
	if failures > 1 {
		f.conn.Report.Quiet().Warn("cannot use Redis: requests go to the backend", zap.Error(err))
	}
}

func (f *Fleet) pauseAfter(failures int) time.Duration {
	switch {
	case failures > 0:
		return min(time.Duration(failures)*retryInterval, beatInterval)
	case f.settling != nil:
		return retryInterval
	}
	return beatInterval
}

// beat checks Redis's history, renews this node's place in the register, and pays what it owes.
func (f *Fleet) beat() error {
	survey, err := f.conn.Survey(f.registerKey())
	if err != nil {
		return err
	}
	if f.epoch != 0 && survey.Epoch != f.epoch {
		// A purge of ours may have gone to the old primary after another node had moved to the new one.
		f.conn.Trip(errFailover)
		f.outbox.AddPurge(&invalidate.Purge{All: true})
	}
	f.epoch = survey.Epoch
	f.listen(survey)

	wasAway := f.conn.Epoch() == 0 || time.Since(f.lastBeat) > memoryLease
	before := f.latest.Load()
	sent := time.Now()
	now, err := f.renew(survey.Epoch, sent, !wasAway)
	if err != nil {
		return err
	}
	if wasAway || f.conn.Epoch() == 0 {
		f.trustedUntil.Store(0)
		f.beginSettling(before, now)
		if err := f.conn.Restore(survey); err != nil {
			return err
		}
	}
	if err := f.payOwed(); err != nil {
		return err
	}
	f.cache.Reached()
	f.lastBeat = sent
	if f.settled(now) {
		f.trustedUntil.Store(f.deadline(sent))
	}
	return nil
}

// renew registers this node. The lease starts only when the message comes back
// to the listener, which has by then applied each purge that Redis ordered before it.
func (f *Fleet) renew(epoch uint64, sent time.Time, connected bool) (*register, error) {
	me := member{quiet: f.Clock(f.writes.Oldest()).UnixMilli()}
	message := msgBeat
	if f.listener.alive() && f.cache.KeepsCopies() {
		me.lease = memoryLease.Milliseconds()
		message = msgRenewed + " " + strconv.FormatInt(f.deadline(sent), 10)
	} else {
		f.leaseUntil.Store(0)
	}
	_, jobs := f.outbox.Counts()
	if connected && f.outbox.Settled() && jobs == 0 {
		// The previous beat's time: this one may reach a frozen Redis long after it was true.
		me.clean = f.latest.Load().now
	}
	call := f.registerCall(epoch, f.channelOf(f.node), message, f.node, me.String())
	if err := f.conn.Probe(call); err != nil {
		return nil, err
	}
	now := readRegister(call)
	f.latest.Store(now)
	f.setClock(time.UnixMilli(now.now), sent)
	return now, nil
}

// setClock takes, of the moments at which Redis may have read its clock, the one nearest to our own.
func (f *Fleet) setClock(redisTime, sent time.Time) {
	least := time.Until(redisTime)
	most := redisTime.Add(time.Millisecond).Sub(sent)
	f.clockOffset.Store(int64(min(max(least, 0), most)))
}

func (f *Fleet) payOwed() error {
	_, jobs := f.outbox.Counts()
	if jobs > 0 && !f.payingJobs.Swap(true) {
		f.running.Go(func() {
			defer f.payingJobs.Store(false)
			f.outbox.PayJobs()
		})
	}
	return f.outbox.PayPurges(f.deliver)
}

// beginSettling lists the nodes to hear from: those alive when this one last reached Redis, or since.
func (f *Fleet) beginSettling(before, now *register) {
	if f.lastBeat.IsZero() && !f.sawOutage {
		return // an ordinary start
	}
	nodes := slices.Collect(maps.Keys(before.live()))
	for node, m := range now.members {
		if before.left(m.seen, memoryLease) > 0 {
			nodes = append(nodes, node)
		}
	}
	if f.settling != nil {
		nodes = append(nodes, f.settling.nodes...)
	}
	slices.Sort(nodes)
	f.settling = &settling{since: now.now, began: time.Now(), nodes: slices.Compact(nodes)}
}

func (f *Fleet) settled(now *register) bool {
	if f.settling == nil {
		return true
	}
	waited := time.Since(f.settling.began)
	if waited < shortestSettle || waited < longestSettle && f.othersMayOwe(now) {
		return false
	}
	f.settling = nil
	f.conn.Report.Quiet().Info("Redis is back: the cache is in use again")
	return true
}

func (f *Fleet) othersMayOwe(now *register) bool {
	nodes := slices.AppendSeq(slices.Clone(f.settling.nodes), maps.Keys(now.live()))
	return slices.ContainsFunc(nodes, func(node string) bool {
		return node != f.node && now.members[node].clean < f.settling.since
	})
}
