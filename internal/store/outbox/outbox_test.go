package outbox

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// refusal is an error reply from Redis.
type refusal string

func (r refusal) Error() string { return string(r) }

func (refusal) RedisError() {}

// fakeRedis notes the jobs and purges that reach it.
type fakeRedis struct {
	err error
	got []string
}

func (r *fakeRedis) job(name string) Job {
	return Job{Description: name, Run: func() error {
		if r.err == nil {
			r.got = append(r.got, name)
		}
		return r.err
	}}
}

func (r *fakeRedis) deliver(p *invalidate.Purge) (confirmed func(), _ error) {
	return func() {}, r.job(fmt.Sprintf("%v soft=%t all=%t", p.Keys, p.Soft, p.All)).Run()
}

func (r *fakeRedis) want(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(r.got, want) {
		t.Errorf("Redis got %q, want %q", r.got, want)
	}
}

func wantOwed(t *testing.T, o *Outbox, wantPurges, wantJobs int) {
	t.Helper()
	if purges, jobs := o.Counts(); purges != wantPurges || jobs != wantJobs || o.OwesNoPurge() != (purges == 0) {
		t.Errorf("it owes %d names and %d jobs, want %d and %d; OwesNoPurge is %t",
			purges, jobs, wantPurges, wantJobs, o.OwesNoPurge())
	}
}

func newLogging() (*Outbox, *observer.ObservedLogs) {
	core, logs := observer.New(zap.ErrorLevel)
	report := telemetry.New()
	report.SetLogger(zap.New(core))
	return New(report), logs
}

func wantDropped(t *testing.T, logs *observer.ObservedLogs, want int) {
	t.Helper()
	if dropped := logs.FilterMessage("dropped a job").Len(); dropped != want {
		t.Errorf("it logged %d dropped jobs, want %d", dropped, want)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got the error %v, want %v", got, want)
	}
}

func isClosed(paid <-chan struct{}) bool {
	synctest.Wait()
	select {
	case <-paid:
		return true
	default:
		return false
	}
}

func TestJobsKeepTheirOrderAcrossAnOutage(t *testing.T) {
	o := New(telemetry.New())
	redis := new(fakeRedis)
	wantError(t, o.Do(redis.job("first")), nil)
	redis.err = redisconn.ErrDown
	wantError(t, o.Do(redis.job("second")), store.ErrOwed)
	o.PayJobs()
	redis.err = nil
	wantError(t, o.Do(redis.job("third")), store.ErrOwed)
	wantOwed(t, o, 0, 2)
	o.PayJobs()
	redis.want(t, "first", "second", "third")
	wantOwed(t, o, 0, 0)
}

func TestARefusedJobIsDroppedUnlessRedisIsFull(t *testing.T) {
	o, logs := newLogging()
	wantError(t, o.Do((&fakeRedis{err: refusal("WRONGTYPE")}).job("refused")), nil)
	wantError(t, o.Do((&fakeRedis{err: refusal("OOM command not allowed")}).job("no room")), store.ErrOwed)
	wantDropped(t, logs, 1)
	wantOwed(t, o, 0, 1)
}

func TestJobsPastALimitAreDropped(t *testing.T) {
	down := &fakeRedis{err: redisconn.ErrDown}
	for description, kept := range map[string]int{"small": maxOwedJobs, strings.Repeat("x", maxOwedJobBytes/64): 64} {
		o, logs := newLogging()
		for range kept + 1 {
			wantError(t, o.Do(down.job(description)), store.ErrOwed)
		}
		wantOwed(t, o, 0, kept)
		wantDropped(t, logs, 1)
	}
}

func TestAPurgeIsOwedUntilItIsDeliveredAndPaidOnceItIsConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := New(telemetry.New())
		redis := &fakeRedis{err: redisconn.ErrDown}
		first := o.AddPurge(&invalidate.Purge{Keys: []string{"b"}})
		o.AddPurge(&invalidate.Purge{Keys: []string{"soft"}, Soft: true})
		var meanwhile <-chan struct{}
		wantError(t, o.PayPurges(func(p *invalidate.Purge) (func(), error) {
			if o.OwesNoPurge() {
				t.Error("a purge that is on its way is no longer owed")
			}
			meanwhile = o.AddPurge(&invalidate.Purge{Keys: []string{"a"}})
			return redis.deliver(p)
		}), redisconn.ErrDown)
		wantOwed(t, o, 3, 0)

		redis.err = nil
		receipts := make(chan struct{})
		wantError(t, o.PayPurges(func(p *invalidate.Purge) (func(), error) {
			_, err := redis.deliver(p)
			return func() { <-receipts }, err
		}), nil)
		redis.want(t, "[a b] soft=false all=false", "[soft] soft=true all=false")
		wantOwed(t, o, 0, 0)
		if isClosed(first) || isClosed(meanwhile) {
			t.Error("a purge is paid before the nodes have confirmed it")
		}
		close(receipts)
		if !isClosed(first) || !isClosed(meanwhile) {
			t.Error("a confirmed purge is not paid")
		}
	})
}

func TestOnlyTooManyDistinctNamesWiden(t *testing.T) {
	for distinct, want := range map[int]string{
		2:                "[0 1] soft=false all=false",
		2 * maxOwedNames: "[] soft=false all=true",
	} {
		o := New(telemetry.New())
		for i := range 2*maxOwedNames + 1 {
			o.AddPurge(&invalidate.Purge{Keys: []string{strconv.Itoa(i % distinct)}})
		}
		redis := new(fakeRedis)
		wantError(t, o.PayPurges(redis.deliver), nil)
		redis.want(t, want)
	}
}

func TestAbandonReturnsThePurgesAndDropsTheJobs(t *testing.T) {
	o, logs := newLogging()
	down := &fakeRedis{err: redisconn.ErrDown}
	o.AddPurge(&invalidate.Purge{Keys: []string{"k"}})
	wantError(t, o.Do(down.job("before")), store.ErrOwed)
	if left := o.Abandon(); len(left) != 1 || !left[0].Covers("k") {
		t.Errorf("it returned %+v", left)
	}
	wantError(t, o.Do(down.job("after")), store.ErrOwed)
	wantDropped(t, logs, 2)
}
