package fleet_test

import (
	"net/url"
	"slices"
	"strconv"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/outbox"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/redistore"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func startBehindLink(t *testing.T) (storetest.Node, *rig.Link, *rig.Redis) {
	t.Parallel()
	redis := rig.StartRedis(t)
	link := rig.StartLink(t, redis.Addr)
	return storetest.StartNode(t, "redis://"+link.Addr), link, redis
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
		matches := target.OnOwnPath(&url.URL{Path: "/users/" + strconv.Itoa(id)}, nil)
		plan.Add(matches[0], new(keys.Request), false)
	}
	return plan.Whole("test", false)
}

func TestOwedPurgesArePaidBeforeTheCacheIsUsed(t *testing.T) {
	for name, c := range map[string]struct {
		keys, owed int
		bystander  string
	}{
		"by name":                          {2, 2, "old"},
		"widened to the route on overflow": {30_000, 1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			n, link, _ := startBehindLink(t)
			named := slotOf("user:1", "", "route:users")
			bystander := slotOf("user:me", "", "route:users")
			elsewhere := slotOf("news", "", "route:news")
			for _, slot := range []*store.Slot{named, bystander, elsewhere} {
				n.Fill(t, slot, entryOf("old"))
			}
			n.Warm(t, named)

			link.Cut()
			wantError(t, n.Purge(usersPurge(t, c.keys)), store.ErrOwed)
			_, err := n.Lookup(named, time.Hour)
			wantError(t, err, redisconn.ErrDown)
			if status := n.Status(); status.State != "down" || status.OwedPurges != c.owed || n.Copy(named) != nil {
				t.Errorf("the status is %+v, and memory has %v", status, n.Copy(named))
			}

			link.Restore()
			n.Want(t, named, "")
			n.Want(t, bystander, c.bystander)
			n.Want(t, elsewhere, "old")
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
	slices.Sort(got)
	if !slices.Equal(got, []string{"hard false", "soft true"}) {
		t.Errorf("returned %q", got)
	}
}

func TestANodeThatIsCutOffLosesItsLeases(t *testing.T) {
	a, link, redis := startBehindLink(t)
	b := storetest.StartNode(t, redis.URL())
	stored := slotOf("stored", "")
	fetching := slotOf("fetching", "")
	a.Fill(t, stored, entryOf("old"))
	late := a.Lease(t, fetching)
	a.Warm(t, stored)
	following := b.Follow(t, fetching)

	link.Stall()
	b.MustPurge(t, invalidate.Purge{Keys: []string{stored.Key}})
	if a.Copy(stored) != nil {
		t.Error("memory serves a purged entry")
	}
	if outcome := storetest.FillEndOf(t, following); outcome != store.Voided {
		t.Errorf("the fill ended as %d", outcome)
	}
	b.Fill(t, fetching, entryOf("taken over"))

	link.Restore()
	if storetest.Commit(late, fetching, entryOf("late")) == nil {
		t.Error("the old lease could commit")
	}
	a.Want(t, fetching, "taken over")
}

func TestASnapshotBringsNothingBack(t *testing.T) {
	n, redis := storetest.StartWithRedis(t)
	slot := slotOf("k", "")
	n.Fill(t, slot, entryOf("old"))
	redis.Do(t, "SAVE")
	n.MustPurge(t, invalidate.Purge{Keys: []string{"k"}})
	redis.Restart(t)
	if len(redis.Keys(t, storetest.Prefix+"k")) != 1 {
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
	n, redis := storetest.StartWithRedis(t)
	slot := slotOf("k", "")
	n.Lease(t, slotOf("loads the scripts", "")).Release()
	n.Configure(storetest.Memory, 50*time.Millisecond)
	redis.Freeze()
	if _, err := n.Lookup(slot, time.Hour); err == nil {
		t.Fatal("a frozen Redis answered")
	}
	n.Configure(storetest.Memory, rig.Patience)
	redis.Thaw()
	// A lease that has only run out would still be in the hash.
	rig.Eventually(t, "the lease is given back", func() bool { return len(redis.Keys(t, storetest.Prefix+"k")) == 0 })
}

func TestAJobAfterCloseIsCountedAsDropped(t *testing.T) {
	n, _ := storetest.StartWithRedis(t)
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
	reader.Fill(t, slot, entryOf("old"))
	link.Cut()
	reader.AwaitState(t, "down")

	writersLink := rig.StartLink(t, redis.Addr)
	writersLink.Cut()
	writer := storetest.NewNode(t, redisconn.Address{Mode: redisconn.Standalone, URL: "redis://" + writersLink.Addr})
	wantError(t, writer.Purge(&invalidate.Purge{Keys: []string{slot.Key}}), store.ErrOwed)
	link.Restore()
	rig.Eventually(t, "the reader is back first", func() bool { return reader.Status().State != "down" })
	writersLink.Restore()
	reader.Want(t, slot, "")
}

func TestAWriteTriesForLongerThanOneTimeout(t *testing.T) {
	n, link, _ := startBehindLink(t)
	n.Configure(storetest.Memory, 50*time.Millisecond)
	link.Stall()
	wasUp := epochOf(n) != 0
	began := time.Now()
	wantError(t, n.Purge(keyK), store.ErrOwed)
	if took := time.Since(began); wasUp && took < 1500*time.Millisecond {
		t.Errorf("the write gave up after %s", took)
	}
}
