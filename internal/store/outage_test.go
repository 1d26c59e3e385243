package store_test

import (
	"net/url"
	"slices"
	"strconv"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/outbox"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/redistore"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func startBehindLink(t *testing.T) (node, *rig.Link, *rig.Redis) {
	t.Parallel()
	redis := rig.StartRedis(t)
	link := rig.StartLink(t, redis.Addr)
	return startNode(t, "redis://"+link.Addr), link, redis
}

// usersPurge is what writes to /users/0, /users/1 and so on purge of the route "users".
func usersPurge(t *testing.T, count int) *invalidate.Purge {
	target := &invalidate.Target{Code: "users", Account: -1, Params: keys.PathParams([]string{"id"})}
	var err error
	target.Key, err = keys.ParseTemplate("user:{id}", &target.Params, keys.FromRequest)
	rig.Must(t, err)
	rig.Must(t, target.SetOwnPath("/users/:id", nil))
	plan := invalidate.Plan{}
	for id := range count {
		plan.Add(target.OnOwnPath(&url.URL{Path: "/users/" + strconv.Itoa(id)}, nil)[0], new(keys.Request), false)
	}
	return plan.Whole("test", false)
}

func TestOwedPurgesArePaidBeforeTheCacheIsUsed(t *testing.T) {
	for name, c := range map[string]struct {
		keys, owed int
		bystander  string
	}{"by name": {2, 2, "old"}, "widened to the route on overflow": {30_000, 1, ""}} {
		t.Run(name, func(t *testing.T) {
			n, link, _ := startBehindLink(t)
			named, bystander, elsewhere := slotOf("user:1", "", "route:users"), slotOf("user:me", "", "route:users"), slotOf("news", "", "route:news")
			for _, slot := range []*store.Slot{named, bystander, elsewhere} {
				n.fill(t, slot, entryOf("old"))
			}
			n.warm(t, named)

			link.Cut()
			wantError(t, n.Purge(usersPurge(t, c.keys)), store.ErrOwed)
			_, err := n.Lookup(named, ttl)
			wantError(t, err, redisconn.ErrDown)
			if status := n.Status(); status.State != "down" || status.OwedPurges != c.owed || n.peek(named) != nil {
				t.Errorf("the status is %+v, and memory has %v", status, n.peek(named))
			}

			link.Restore()
			n.want(t, named, "")
			n.want(t, bystander, c.bystander)
			n.want(t, elsewhere, "old")
		})
	}
}

func TestCloseReturnsWhatIsOwed(t *testing.T) {
	n, link, _ := startBehindLink(t)
	link.Cut()
	wantError(t, n.Purge(&invalidate.Purge{Keys: []string{"hard"}}), store.ErrOwed)
	wantError(t, n.Purge(&invalidate.Purge{Keys: []string{"soft"}, Soft: true}), store.ErrOwed)
	var got []string
	for _, purge := range n.Close() {
		for _, key := range purge.Keys {
			got = append(got, key+" "+strconv.FormatBool(purge.Soft))
		}
	}
	if slices.Sort(got); !slices.Equal(got, []string{"hard false", "soft true"}) {
		t.Errorf("returned %q", got)
	}
}

func TestANodeThatIsCutOffLosesItsLeases(t *testing.T) {
	a, link, redis := startBehindLink(t)
	b := startNode(t, redis.URL())
	stored, fetching := slotOf("stored", ""), slotOf("fetching", "")
	a.fill(t, stored, entryOf("old"))
	late := a.lease(t, fetching)
	a.warm(t, stored)
	following := b.follow(t, fetching)

	link.Stall()
	b.purge(t, invalidate.Purge{Keys: []string{stored.Key}})
	if a.peek(stored) != nil {
		t.Error("memory serves a purged entry")
	}
	if outcome := outcomeOf(t, following); outcome != store.Voided {
		t.Errorf("the fill ended as %d", outcome)
	}
	b.fill(t, fetching, entryOf("taken over"))

	link.Restore()
	if commit(late, fetching, entryOf("late")) == nil {
		t.Error("the old lease could commit")
	}
	a.want(t, fetching, "taken over")
}

func TestASnapshotBringsNothingBack(t *testing.T) {
	n, redis := startWithRedis(t)
	slot := slotOf("k", "")
	n.fill(t, slot, entryOf("old"))
	redis.Do(t, "SAVE")
	n.purge(t, invalidate.Purge{Keys: []string{"k"}})
	redis.Restart(t)
	if len(redis.Keys(t, prefix+"k")) != 1 {
		t.Fatal("the snapshot lacks the entry")
	}
	rig.Eventually(t, "the node reads again", func() bool {
		found, err := n.Lookup(slot, store.NoLease)
		if found.Entry != nil {
			t.Fatal("the purged entry is back")
		}
		return err == nil
	})
}

func TestALookupThatTimesOutLeavesNoLease(t *testing.T) {
	n, redis := startWithRedis(t)
	slot := slotOf("k", "")
	n.lease(t, slotOf("loads the scripts", "")).Release()
	n.Configure(memory, 50*time.Millisecond)
	redis.Freeze()
	if _, err := n.Lookup(slot, ttl); err == nil {
		t.Fatal("a frozen Redis answered")
	}
	n.Configure(memory, rig.Patience)
	redis.Thaw()
	// A lease that has only run out would still be in the hash.
	rig.Eventually(t, "the lease is given back", func() bool { return len(redis.Keys(t, prefix+"k")) == 0 })
}

func TestAJobAfterCloseIsCountedAsDropped(t *testing.T) {
	n, _ := startWithRedis(t)
	closed := n.Store.(*redistore.Store)
	closed.Close()
	_ = closed.Outbox().Do(outbox.Job{Run: func() error { return redisconn.ErrDown }})
	var metric dto.Metric
	rig.Must(t, closed.Conn().Report.DroppedJobs.Write(&metric))
	if dropped := metric.GetCounter().GetValue(); dropped != 1 {
		t.Errorf("dropped %v jobs", dropped)
	}
}

func TestANodeThatStartedDuringAnOutageIsWaitedFor(t *testing.T) {
	reader, link, redis := startBehindLink(t)
	slot := slotOf("k", "")
	reader.fill(t, slot, entryOf("old"))
	link.Cut()
	reader.awaitState(t, "down")

	writersLink := rig.StartLink(t, redis.Addr)
	writersLink.Cut()
	writer := newNode(t, "redis://"+writersLink.Addr)
	wantError(t, writer.Purge(&invalidate.Purge{Keys: []string{slot.Key}}), store.ErrOwed)
	link.Restore()
	rig.Eventually(t, "the reader is back first", func() bool { return reader.Status().State != "down" })
	writersLink.Restore()
	reader.want(t, slot, "")
}
