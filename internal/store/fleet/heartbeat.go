package fleet

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	beatInterval  = 250 * time.Millisecond
	retryInterval = 50 * time.Millisecond
	// longestUnnoticed is an outage too short for a write to be answered with its purge owed.
	longestUnnoticed = memoryPermit
	// keptEpochLife is how long Redis keeps an epoch that has outlived its name, once no node is running.
	keptEpochLife = 24 * time.Hour
)

var errFailover = errors.New("redis's history has changed")

// renewal is what Redis said to a heartbeat.
type renewal struct {
	sent     time.Time
	register *register
	fences   []fenceID
	epoch    uint64
}

func (f *Fleet) run(tried func()) {
	failures := 0
	for {
		began := time.Now()
		err := f.beat()
		if redisconn.TimedOut(err) && f.conn.Epoch() != 0 {
			err = f.beat() // one silence may be a stall
		}
		if err != nil {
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
		case <-time.After(f.pauseAfter(began, failures)):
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

func (f *Fleet) pauseAfter(began time.Time, failures int) time.Duration {
	switch {
	case failures > 0:
		return min(time.Duration(failures)*retryInterval, beatInterval)
	case f.settling != nil:
		return retryInterval
	}
	return max(beatInterval-time.Since(began), retryInterval)
}

// beat checks Redis's history, renews this node's place in the register, and pays what it owes.
func (f *Fleet) beat() error {
	f.fences.beginBeat()
	survey, err := f.conn.Survey(f.registerKey())
	if err != nil {
		return err
	}
	f.checkHistory(survey)
	f.listen(survey)

	before := f.latest.Load()
	renewed, err := f.renew(!f.wasAway())
	if err != nil {
		return err
	}
	f.epoch = renewed.epoch
	if f.wasAway() {
		f.silent = false
		f.trustedUntil.Store(0)
		f.beginSettling(before, renewed.register)
		if err := f.conn.Restore(survey, f.epoch); err != nil {
			return err
		}
	} else {
		f.conn.Update(survey, f.epoch)
	}

	if err := f.payOwed(); err != nil {
		return err
	}
	if err := f.catchUpWithFences(renewed); err != nil {
		return err
	}
	f.joined = true
	if f.settled(renewed.register) {
		f.trustedUntil.Store(f.deadline(renewed.sent))
	}
	f.cache.Reached()
	return nil
}

// wasAway reports whether Redis may have had an outage in which another node answered a write and still owes its
// purge. A heartbeat that is only late, on a busy node whose other calls are answered, is no sign of one.
func (f *Fleet) wasAway() bool {
	if f.conn.LongestSilence() > longestUnnoticed {
		f.silent = true
	}
	return f.silent || f.conn.Epoch() == 0
}

// checkHistory starts the cache cold unless Redis has provably lost no purge.
func (f *Fleet) checkHistory(survey *redisconn.Survey) {
	earlier := f.survey
	f.survey = survey
	f.history.Store(survey.History)
	if survey.HidesHistory() {
		f.saidHidden.Do(func() {
			f.conn.Report.Log().Warn("Redis's INFO has no master_replid or no role, so a restart cannot be told from " +
				"a lost connection: the cache starts cold after each lost connection, and when a node starts")
		})
	}
	if earlier != nil && survey.Continues(earlier) {
		return
	}
	f.epoch = survey.History
	if earlier == nil && !survey.HidesHistory() {
		return // entries of another history have another seal
	}
	// A purge of ours may have gone to the old primary after another node had moved to the new one.
	f.conn.Trip(errFailover)
	f.listener.stop()
	f.outbox.AddPurge(&invalidate.Purge{All: true})
}

// renew registers this node. The lease starts only when the message comes back
// to the listener, which has by then applied each purge that Redis ordered before it.
func (f *Fleet) renew(connected bool) (renewal, error) {
	sent := time.Now()
	me := member{quiet: f.Clock(f.writes.Oldest()).UnixMilli(), expected: f.expected()}
	message := msgBeat
	if f.listener.alive() && f.cache.KeepsCopies() {
		me.lease = memoryPermit.Milliseconds()
		message = msgRenewed + " " + strconv.FormatInt(f.deadline(sent), 10)
	} else {
		f.leaseUntil.Store(0)
	}
	_, jobs := f.outbox.Counts()
	if connected && f.outbox.OwesNoPurge() && jobs == 0 {
		// The previous beat's time: this one may reach a frozen Redis long after it was true.
		me.clean = f.latest.Load().now
	}
	call := f.call(renewScript, []string{f.fencesKey(), f.epochKey()},
		f.channelOf(f.node), message, f.node, me.line(), f.epoch, keptEpochLife.Milliseconds())
	if err := f.conn.Probe(call); err != nil {
		return renewal{}, err
	}
	renewed, err := parseRenewal(call, sent)
	if err != nil {
		return renewal{}, err
	}
	f.latest.Store(renewed.register)
	f.setClock(time.UnixMilli(renewed.register.now), sent)
	return renewed, nil
}

func parseRenewal(call *redisconn.Call, sent time.Time) (renewal, error) {
	var parts [3]any
	reply, _ := call.Slice()
	copy(parts[:], reply)
	epoch, err := strconv.ParseUint(fmt.Sprint(parts[2]), 10, 64)
	if err != nil {
		return renewal{}, fmt.Errorf("reading the epoch: %w", err)
	}
	renewed := renewal{sent: sent, register: parseRegister(parts[0]), epoch: epoch}
	for _, id := range textsOf(parts[1]) {
		renewed.fences = append(renewed.fences, fenceID(id))
	}
	return renewed, nil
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

func (f *Fleet) catchUpWithFences(renewed renewal) error {
	missed, err := f.learnFences(renewed.fences, renewed.sent)
	if err != nil {
		return err
	}
	f.tendFences(renewed.register, renewed.fences, renewed.sent)
	if missed && !f.Trusted(time.Now()) {
		// A read that asked for fences a moment too early must still find the cache closed.
		time.Sleep(retryInterval)
	}
	return nil
}
