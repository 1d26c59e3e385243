package fleet

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	beatInterval  = 250 * time.Millisecond
	retryInterval = 50 * time.Millisecond
	// longestUnnoticed is the longest silence of Redis that needs no settling.
	// Within it, no node has answered a write whose purge it still owes.
	longestUnnoticed = memoryPermit
)

var errFailover = errors.New("redis's history has changed")

// run is the heartbeat. It calls tried after each beat, whether or not that reached Redis.
func (f *Fleet) run(tried func()) {
	failures := 0
	for {
		began := time.Now()
		err := f.beat()
		if redisconn.TimedOut(err) && f.conn.Epoch() != 0 {
			err = f.beat() // a single timeout may be this node's own stall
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
		case <-f.wake:
		case <-f.conn.Tripped():
			time.Sleep(retryInterval / 5)
		case <-time.After(f.pauseAfter(began, failures)):
		}
	}
}

// beatNow has the next heartbeat begin without a pause.
func (f *Fleet) beatNow() {
	select {
	case f.wake <- struct{}{}:
	default:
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
	return max(f.nextBeat(began).Sub(f.Clock(time.Now())), retryInterval)
}

// nextBeat is the next multiple of beatInterval on Redis's clock, so that all nodes beat together. Redis reports each
// change of the register to each node, as it does for any key under the prefix, but only once for changes that come
// together. The margin keeps a beat that began a little early from being followed by another at once.
func (f *Fleet) nextBeat(began time.Time) time.Time {
	return f.Clock(began).Add(retryInterval + beatInterval).Truncate(beatInterval)
}

// beat checks Redis's history, renews this node's line in the register, catches up with
// what the node owes or has missed, and only then renews its trust.
func (f *Fleet) beat() error {
	config := f.config.Load()
	f.fences.beginBeat()
	survey, err := f.conn.Survey(f.registerKey())
	if err != nil {
		return err
	}
	f.checkHistory(survey)
	f.listen(survey)

	before := f.latest.Load()
	renewed, err := f.renew(!f.wasAway(), config.will)
	wasAway := f.wasAway()
	if err == nil && wasAway && renewed.register == nil { // the outage began after the renewal was sent
		renewed, err = f.renew(false, config.will)
	}
	if err != nil {
		return err
	}
	if wasAway {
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
	if err := f.learnFences(renewed.fences, renewed.sent); err != nil {
		return err
	}
	f.tendFences(renewed.register, renewed.fences, renewed.sent)
	if err := f.checkRoutes(config); err != nil {
		return err
	}
	f.joined = true
	if f.settled(renewed.register) {
		if err := f.executeWills(renewed); err != nil {
			return err
		}
		f.trustedUntil.Store(f.deadline(renewed.sent))
	}
	if config.applied != nil {
		config.applied()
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
	if f.history.Swap(survey.History) != survey.History {
		f.digest = "" // the epoch must be agreed on again
	}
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
		return // at the start there is nothing to purge: entries from another history carry another epoch
	}
	// A purge of ours may have gone to the old primary after another node had moved to the new one.
	f.conn.Trip(errFailover)
	f.listener.stop()
	f.outbox.AddPurge(&invalidate.Purge{All: true})
}

// payOwed delivers the owed purges. Jobs run beside the heartbeat, since the cache need not wait for them.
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
