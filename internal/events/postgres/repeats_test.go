package postgres

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

// replaying drives repeats by hand, on a clock of its own.
type replaying struct {
	t       *testing.T
	repeats repeats
	sink    *recorder
	now     time.Time
	written pglogrepl.LSN
}

func (r *replaying) purged(name string, position pglogrepl.LSN) {
	r.written = position
	r.repeats.add(r.sink, &recordedBatch{r.sink, []string{name}}, position, r.now)
}

// poll returns what is repeated once some time has passed and the standbys have replayed up to these positions.
func (r *replaying) poll(after time.Duration, replayed ...pglogrepl.LSN) []string {
	var standbys []catalog.Standby
	for pid, position := range replayed {
		standbys = append(standbys, catalog.Standby{PID: pid, Replayed: position})
	}
	r.now = r.now.Add(after)
	rig.Must(r.t, r.repeats.follow(standbys, &rules{sink: r.sink, maxLag: 2 * time.Second}, r.written, r.now))
	return r.sink.take()
}

func TestAPurgeIsRepeatedForEachStandby(t *testing.T) {
	r := &replaying{t: t, sink: needing()}
	r.purged("early", 10)
	rig.WantSame(t, "without standbys", r.poll(time.Hour), nil)
	rig.WantSame(t, "while new ones catch up", r.poll(time.Hour, 5, 5), nil)
	rig.WantSame(t, "once they have", r.poll(0, 10, 10), []string{purgedAll})

	r.purged("a", 20)
	r.purged("b", 30)
	rig.WantSame(t, "before either has replayed", r.poll(time.Hour, 10, 10), nil)
	r.purged("c", 40)
	rig.WantSame(t, "for the quick one", r.poll(0, 30, 10), []string{"a", "b"})
	rig.WantSame(t, "for the quick one, later", r.poll(0, 40, 10), []string{"c"})
	rig.WantSame(t, "for the slow one", r.poll(0, 40, 40), []string{"a", "b", "c"})

	r.purged("d", 50)
	rig.WantSame(t, "for a hidden one, within max_lag", r.poll(time.Second, 0, 0), nil)
	rig.WantSame(t, "for a hidden one, after max_lag", r.poll(time.Second, 0, 0), []string{"d"})
	rig.WantEqual(t, "repeats left", len(r.repeats.waiting), 0)
}

func TestTheSchemasVersionChangesWhenAStandbyReplaysDDL(t *testing.T) {
	r := &replaying{t: t, sink: needing(), now: time.Now()}
	r.poll(0, 1, 1)
	r.purged("a row", 10)
	rig.WantEqual(t, "while standbys lack only rows", r.repeats.underLag("v"), "v")

	r.repeats.add(r.sink, nil, 20, r.now)
	versions := map[string]bool{}
	for _, replayed := range [][]pglogrepl.LSN{{1, 1}, {10, 10}, {20, 10}, {20, 20}} {
		r.poll(time.Second, replayed...)
		versions[r.repeats.underLag("v")] = true
	}
	rig.WantEqual(t, "versions for two, one and no standbys behind", len(versions), 3)
	rig.WantEqual(t, "the last", r.repeats.underLag("v"), "v")
}

func TestAStandbyWithALongDelayGetsEachRepeatSoonAfterItsReplay(t *testing.T) {
	const delay, slack = 2000, 2 * 2000 / mostRepeats // in polls
	r := &replaying{t: t, sink: needing()}
	r.poll(0, 1)
	var repeated []string
	for step := range 3 * delay {
		r.purged(fmt.Sprint(step), pglogrepl.LSN(delay+1+step))
		repeated = append(repeated, r.poll(standbyPoll, pglogrepl.LSN(1+step))...)
		replayed := step - delay
		if len(repeated) > max(0, replayed+1) || len(repeated) < replayed-slack {
			t.Fatalf("%d commits are replayed, and %d repeated", replayed+1, len(repeated))
		}
		if len(r.repeats.waiting) > mostRepeats {
			t.Fatalf("%d repeats wait", len(r.repeats.waiting))
		}
	}
}

func TestRepeatsFollowARealStandby(t *testing.T) {
	t.Parallel()
	db := rig.StartPostgres(t)
	db.SQL(t, products+publishAll)
	standby := db.StartStandby(t)
	const grant = `GRANT pg_read_all_stats TO "cache";`
	sink := needing("products id")
	_, text := check(t, db, sink.needs)
	rig.WantText(t, text, grant)
	db.SQL(t, grant)
	_, text = check(t, db, sink.needs)
	rig.WantEqual(t, "asks for the grant again", strings.Contains(text, grant), false)

	standby.SQL(t, "SELECT pg_wal_replay_pause()")
	n := startReader(t, db.URL(), sink)
	db.SQL(t, "DELETE FROM products WHERE id = 1")
	n.wantPurged(t, "delete public.products 1")
	n.awaitProofFromNow(t)
	n.awaitProofFromNow(t)
	n.wantPurged(t)
	rig.WantEqual(t, "the standby's rows", standby.SQL(t, "SELECT count(*) FROM products"), "2")

	standby.SQL(t, "SELECT pg_wal_replay_resume()")
	var repeated []string
	rig.Eventually(t, "the gap and the change are repeated", func() bool {
		repeated = append(repeated, sink.take()...)
		return slices.Contains(repeated, purgedAll) && slices.Contains(repeated, "delete public.products 1")
	})
	rig.WantEqual(t, "the standby's rows", standby.SQL(t, "SELECT count(*) FROM products"), "1")
}
