// Package outbox keeps the purges and jobs that a node owes to Redis, until they are delivered.
package outbox

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	maxOwedJobs     = 10_000
	maxOwedJobBytes = 64 << 20
)

var (
	errTooManyJobs = errors.New("too many jobs are owed")
	errStoreClosed = errors.New("a reload or shutdown has closed its connection to Redis")
)

// Job is a change to Redis that must not be lost to an outage. It may run twice.
type Job struct {
	// Description is logged if the job has to be dropped, so that it can be done by hand.
	Description string
	Run         func() error
}

// Outbox is what this node could not bring to Redis yet.
type Outbox struct {
	report *telemetry.Telemetry
	// pending counts the purges that are kept or being delivered. The node uses the cache only while it is zero.
	pending    atomic.Int64
	confirming sync.WaitGroup

	mu        sync.Mutex
	owed      owedPurges
	jobs      []Job
	jobBytes  int
	abandoned bool
}

// New makes an empty Outbox.
func New(report *telemetry.Telemetry) *Outbox { return &Outbox{report: report} }

// OwesNoPurge reports whether no purge is owed.
func (o *Outbox) OwesNoPurge() bool { return o.pending.Load() == 0 }

func (o *Outbox) measure() {
	o.report.OwedPurges.Set(float64(o.owed.size()))
	o.report.OwedJobs.Set(float64(len(o.jobs)))
}

// Counts returns how many names the owed purges have, and how many jobs are owed.
func (o *Outbox) Counts() (purges, jobs int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.owed.size(), len(o.jobs)
}

// Do runs a job now, or else returns ErrOwed and runs it once Redis is back. Jobs keep their order.
func (o *Outbox) Do(job Job) error {
	if _, waiting := o.Counts(); waiting == 0 && o.finishes(job) {
		return nil
	}
	o.addJob(job)
	return store.ErrOwed
}

// Drop gives a job up, and logs it whole.
func (o *Outbox) Drop(job Job, why string) { o.drop(job, errors.New(why)) }

// finishes runs a job. It reports false if the job must be tried again, because Redis is away or full.
func (o *Outbox) finishes(job Job) bool {
	err := job.Run()
	if redisconn.Refused(err) && !redis.IsOOMError(err) {
		o.drop(job, err)
		return true
	}
	return err == nil
}

func (o *Outbox) addJob(job Job) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.abandoned {
		o.drop(job, errStoreClosed)
		return
	}
	if len(o.jobs) == maxOwedJobs || o.jobBytes+len(job.Description) > maxOwedJobBytes {
		o.drop(job, errTooManyJobs)
		return
	}
	o.jobs = append(o.jobs, job)
	o.jobBytes += len(job.Description)
	o.measure()
}

func (o *Outbox) drop(job Job, cause error) {
	o.report.DroppedJobs.Inc()
	o.report.Log().Error("dropped a job", zap.String("job", job.Description), zap.Error(cause))
}

// PayJobs runs the kept jobs until one fails. Only one may run at a time.
func (o *Outbox) PayJobs() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.jobs) > 0 {
		job := o.jobs[0]
		o.mu.Unlock()
		finished := o.finishes(job)
		o.mu.Lock()
		if !finished {
			return
		}
		o.jobs = o.jobs[1:]
		o.jobBytes -= len(job.Description)
		o.measure()
	}
}

// Abandon drops the jobs, and returns the purges for the caller to hand on. No PayPurges may be running.
func (o *Outbox) Abandon() []*invalidate.Purge {
	o.confirming.Wait()
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, job := range o.jobs {
		o.drop(job, redisconn.ErrDown)
	}
	owed := o.owed
	o.owed = owedPurges{}
	o.jobs = nil
	o.abandoned = true
	o.measure()
	return owed.list()
}
