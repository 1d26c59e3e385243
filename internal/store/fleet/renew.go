package fleet

import (
	"fmt"
	"strconv"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

const (
	// digestLife is how long the stored digest of the fleet holds. The next heartbeat of any node then checks it.
	digestLife = 500 * time.Millisecond
	// keptEpochLife is how long, once no node runs, Redis keeps an epoch that the
	// nodes have carried over a harmless change of its replication id.
	keptEpochLife = 24 * time.Hour
)

// renewal is what Redis said to a heartbeat.
type renewal struct {
	sent   time.Time
	now    int64 // Redis's time, in milliseconds
	fences []fenceID

	// The rest is set only if the heartbeat has read the register.
	register *register
	digest   string
	epoch    uint64
	wills    []string // the nodes that have one
}

// renew registers this node. The permit starts only when the message comes back
// to the listener, which has by then applied each purge that Redis ordered before it.
func (f *Fleet) renew(connected bool, will string) (renewal, error) {
	sent := time.Now()
	me := member{quiet: f.Clock(f.writes.Oldest()).UnixMilli(), expected: f.expected()}
	message := msgBeat
	if f.listener.alive() && f.cache.KeepsCopies() {
		me.permit = memoryPermit.Milliseconds()
		message = msgRenewed + " " + strconv.FormatInt(f.deadline(sent), 10)
	} else {
		f.permitUntil.Store(0)
	}
	_, jobs := f.outbox.Counts()
	if connected && f.outbox.OwesNoPurge() && jobs == 0 {
		// Use the previous beat's time. If Redis is frozen, it may run this beat long after the node owed nothing.
		me.clean = f.renewedAt
	}
	storesWill := will != f.storedWill || !connected
	if storesWill || !f.Trusted(sent) || f.awaitingWrites.Load() > 0 {
		f.digest = "" // no stored digest is empty, so the script reads the register
	}
	args := []any{
		f.channelOf(f.node), message, f.node, me.line(), f.digest, digestLife.Milliseconds(),
		f.epoch, keptEpochLife.Milliseconds(), recordLife.Milliseconds(), memoryPermit.Milliseconds(),
	}
	if storesWill {
		args = append(args, will)
	}
	call := f.call(renewScript, []string{f.fencesKey(), f.epochKey(), f.willsKey()}, args...)
	if err := f.conn.Probe(call); err != nil {
		return renewal{}, err
	}
	renewed, err := parseRenewal(call, sent)
	if err != nil {
		return renewal{}, err
	}
	f.storedWill = will
	f.noteRenewal(renewed)
	return renewed, nil
}

func parseRenewal(call *redisconn.Call, sent time.Time) (renewed renewal, err error) {
	var parts [6]any
	reply, _ := call.Slice()
	copy(parts[:], reply)
	renewed.sent = sent
	renewed.now, _ = parts[0].(int64)
	for _, id := range textsOf(parts[1]) {
		renewed.fences = append(renewed.fences, fenceID(id))
	}
	if parts[2] == nil {
		return renewed, nil
	}
	renewed.register = parseRegister(parts[2])
	renewed.digest, _ = parts[3].(string)
	renewed.wills = textsOf(parts[5])
	if renewed.epoch, err = strconv.ParseUint(fmt.Sprint(parts[4]), 10, 64); err != nil {
		return renewal{}, fmt.Errorf("reading the epoch: %w", err)
	}
	return renewed, nil
}

func (f *Fleet) noteRenewal(renewed renewal) {
	f.renewedAt = renewed.now
	f.setClock(time.UnixMilli(renewed.now), renewed.sent)
	if renewed.register != nil {
		f.latest.Store(renewed.register)
		f.digest = renewed.digest
		f.epoch = renewed.epoch
		f.noteWills(renewed.wills)
	}
}

// setClock estimates how far Redis's clock is ahead of ours. Redis read its clock at some moment between the
// send and the reply, which gives a range of offsets; this takes the one nearest to zero.
func (f *Fleet) setClock(redisTime, sent time.Time) {
	least := time.Until(redisTime)
	most := redisTime.Add(time.Millisecond).Sub(sent)
	f.clockOffset.Store(int64(min(max(least, 0), most)))
}
