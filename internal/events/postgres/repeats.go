package postgres

import (
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

const (
	// standbyPoll is how often the reader looks at the standbys while a repeat waits.
	standbyPoll = 100 * time.Millisecond
	// mostRepeats bounds the memory for a standby that is far behind. Past it, neighbouring repeats are joined.
	mostRepeats = 64
)

// repeats sends each purge again when a standby has replayed its commit. Until then a backend that reads from that
// standby can refill an entry with the old row. Only the prover's goroutine uses it.
type repeats struct {
	standbys []catalog.Standby // as of the latest poll
	senders  string            // those of the sample before that poll
	polled   time.Time
	waiting  []*repeat // the oldest first
}

// repeat is the purges that were sent in one stretch of time.
type repeat struct {
	batch       Batch // nil for all routes with table rules
	first, last time.Time
	// position is past each of their commits.
	position pglogrepl.LSN
	// behind is how many standbys had not replayed them at the latest poll. It is unpolled before the first.
	behind int
}

const unpolled = math.MaxInt

// add notes a purge that has been sent for commits before a position. A nil batch stands for all routes.
func (r *repeats) add(sink Sink, purged Batch, position pglogrepl.LSN, now time.Time) {
	if len(r.standbys) == 0 {
		return
	}
	if len(r.waiting) == 0 || r.waiting[len(r.waiting)-1].behind != unpolled {
		r.waiting = append(r.waiting, &repeat{batch: sink.NewBatch(), first: now})
	}
	r.waiting[len(r.waiting)-1].join(&repeat{batch: purged, last: now, position: position, behind: unpolled})
}

func (r *repeat) join(later *repeat) {
	if later.batch == nil {
		r.batch = nil
	} else if r.batch != nil {
		r.batch.Merge(later.batch)
	}
	r.last = later.last
	r.position = later.position
	r.behind = later.behind
}

// underLag turns the schema's version into another while a standby has not replayed a purge of all routes, as for DDL.
// An adapter remembers its analyses by that version, and one that it made on such a standby is of the old schema.
func (r *repeats) underLag(schema string) string {
	var lag uint64
	for _, waiting := range r.waiting {
		if waiting.batch == nil {
			lag += uint64(waiting.first.UnixNano()) + uint64(waiting.behind)
		}
	}
	if lag == 0 {
		return schema
	}
	return schema + "-" + strconv.FormatUint(lag, 36)
}

// untilPoll is how long it is until the standbys should be looked at again. While no repeat waits, that is never.
func (r *repeats) untilPoll() time.Duration {
	if len(r.waiting) == 0 {
		return math.MaxInt64
	}
	return standbyPoll - time.Since(r.polled)
}

// poll looks at the standbys if it is time to, or if one may have come or gone, and sends the repeats that are due.
// All purges so far were for commits before the given position.
func (r *repeats) poll(
	ctx context.Context, control *control, rules *rules, senders string, position pglogrepl.LSN,
) error {
	if r.untilPoll() > 0 && senders == r.senders {
		return nil
	}
	r.senders = senders
	var standbys []catalog.Standby
	err := control.use(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		standbys, err = catalog.ReadStandbys(ctx, conn)
		return err
	})
	if err != nil {
		return err
	}
	return r.follow(standbys, rules, position, time.Now())
}

// follow sends a repeat whenever one more standby has replayed it, so that a standby which is hours behind delays
// nothing for the others.
func (r *repeats) follow(standbys []catalog.Standby, rules *rules, position pglogrepl.LSN, now time.Time) error {
	hasNewcomer := slices.ContainsFunc(standbys, r.isNew)
	r.standbys = standbys
	r.polled = now
	if hasNewcomer { // it may have answered queries while it was not connected, and no repeat waited for it then
		r.add(rules.sink, nil, position, now)
	}
	for _, waiting := range r.waiting {
		before := min(waiting.behind, len(standbys))
		waiting.behind = waiting.countBehind(standbys, now.Sub(waiting.last) >= rules.maxLag)
		if waiting.behind < before || waiting.behind == 0 {
			if err := purge(rules.sink, waiting.batch); err != nil {
				return err
			}
		}
	}
	r.waiting = slices.DeleteFunc(r.waiting, func(waiting *repeat) bool { return waiting.behind == 0 })
	if len(r.waiting) > mostRepeats {
		r.joinClosest()
	}
	return nil
}

func (r *repeats) isNew(standby catalog.Standby) bool {
	return !slices.ContainsFunc(r.standbys, func(known catalog.Standby) bool { return known.PID == standby.PID })
}

// countBehind counts the standbys that have not replayed the repeat's commits. One whose position is not known counts
// until max_lag is over.
func (r *repeat) countBehind(standbys []catalog.Standby, isPastMaxLag bool) (behind int) {
	for _, standby := range standbys {
		if standby.Replayed < r.position && (standby.Replayed != 0 || !isPastMaxLag) {
			behind++
		}
	}
	return behind
}

// joinClosest joins the two neighbours that span the least time. Joining the oldest each time would keep moving their
// position ahead of a standby with a constant delay, which would then never reach it.
func (r *repeats) joinClosest() {
	span := func(i int) time.Duration { return r.waiting[i+1].last.Sub(r.waiting[i].first) }
	closest := 0
	for i := range len(r.waiting) - 1 {
		if span(i) < span(closest) {
			closest = i
		}
	}
	r.waiting[closest].join(r.waiting[closest+1])
	r.waiting = slices.Delete(r.waiting, closest+1, closest+2)
}
