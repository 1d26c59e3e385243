package store_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// fleet is what the contract runs on: a fills, and b reads and purges. They may be one node.
type fleet struct {
	a storetest.Node
	b storetest.Node
	// deaf says that a hears no purges, so that Redis alone must refuse its fills.
	deaf bool
}

var fleets = map[string]func(*testing.T) fleet{
	"process": func(t *testing.T) fleet {
		start := time.Now()
		n := storetest.StartLocal(t, func() time.Time { return start })
		return fleet{a: n, b: n}
	},
	"one node": func(t *testing.T) fleet {
		n := storetest.StartNode(t, rig.StartRedis(t).URL())
		return fleet{a: n, b: n}
	},
	"two nodes": func(t *testing.T) fleet {
		url := rig.StartRedis(t).URL()
		return fleet{a: storetest.StartNode(t, url), b: storetest.StartNode(t, url)}
	},
	"no memory tier": func(t *testing.T) fleet {
		url := rig.StartRedis(t).URL()
		f := fleet{a: storetest.StartNode(t, url), b: storetest.StartNode(t, url)}
		f.a.Configure(0, rig.Patience)
		f.b.Configure(0, rig.Patience)
		return f
	},
	"a deaf node": func(t *testing.T) fleet {
		redis := rig.StartRedis(t)
		return fleet{a: storetest.StartDeaf(t, redis), b: storetest.StartNode(t, redis.URL()), deaf: true}
	},
	"a Cluster": func(t *testing.T) fleet {
		address := redisconn.Address{Mode: redisconn.Cluster, URL: rig.StartCluster(t).URL()}
		return fleet{a: storetest.StartNodeAt(t, address), b: storetest.StartNodeAt(t, address)}
	},
	"Sentinel": func(t *testing.T) fleet {
		address := redisconn.Address{Mode: redisconn.Sentinel, URL: rig.StartSentinel(t).URL()}
		return fleet{a: storetest.StartNodeAt(t, address), b: storetest.StartNodeAt(t, address)}
	},
}

func TestContract(t *testing.T) {
	for name, start := range fleets {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t)
			t.Run("an entry comes back whole", f.roundTrip)
			t.Run("a lease is given only for what needs a fill", f.staleness)
			t.Run("one lease at a time", f.oneLease)
			t.Run("a lease ends once", f.leaseEndsOnce)
			t.Run("waiters", f.waiters)
			t.Run("purges", f.purges)
			t.Run("a hard purge outranks a soft one", f.hardAndSoft)
			t.Run("a group purge outlasts many others", f.manyGroups)
			t.Run("max variants", f.maxVariants)
			t.Run("a large limit on variants", f.manyVariants)
			t.Run("a key takes any number of owners", f.manyOwners)
			t.Run("max variants is for each owner", f.maxVariantsOfOwner)
			t.Run("purges reach each owner", f.purgesOfOwners)
			t.Run("a purge of one owner's group spares the others", f.groupOfOneOwner)
			t.Run("the end of credentials takes their entries and no others", f.endOfCredentials)
			t.Run("the end of credentials voids their first fill", f.endOfCredentialsDuringTheirFirstFill)
			t.Run("shared marks", f.sharedMarks)
			t.Run("a shared mark spares a fill in flight", f.sparedFill)
			t.Run("an entry in many groups", f.entryInManyGroups)
			t.Run("a large entry", f.largeEntry)
			t.Run("signposts", f.signposts)
			t.Run("inspect", f.inspect)
			t.Run("open writes", f.openWrites)
		})
	}
}

func (f fleet) roundTrip(t *testing.T) {
	slot := slotOf(t.Name(), "")
	want := store.Entry{
		Status: http.StatusNotFound,
		Body:   []byte("\x00body\xff"),
		ETag:   `"1"`,
		Groups: []string{"group:g"},
		Header: store.Fields{{Name: "Link", Value: "a"}, {Name: "Link", Value: "b"}},
		Terms:  policy.Terms{Lifetime: ttl, Public: true},
	}
	if found := f.b.Find(t, slot, store.NoLease); found.Entry != nil || found.Lease != nil || found.Busy != "" {
		t.Fatalf("an empty slot has %+v", found)
	}
	f.a.Fill(t, slot, &want)
	found := f.b.Find(t, slot, ttl)
	if found.Entry == nil || found.Soft || found.Lease != nil {
		t.Fatalf("found %+v", found)
	}
	got := *found.Entry
	if age := got.Age(time.Now()); age > ttl/2 || got.Stamp == 0 {
		t.Errorf("the age is %s and the stamp %d", age, got.Stamp)
	}
	got.Stored = time.Time{}
	got.Stamp = 0
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	f.b.Warm(t, slot)
	f.b.Want(t, slotOf(t.Name(), "another variant"), "")
}

func (f fleet) largeEntry(t *testing.T) {
	body := make([]byte, 4*redisconn.LargeBody)
	_, _ = rand.Read(body)
	for _, owner := range []string{"first", "second"} {
		slot := ownedSlotOf(t.Name(), owner, "")
		f.a.Fill(t, slot, entryOf(string(body)))
		for range 2 { // the second read knows the size
			if found := f.b.Find(t, slot, ttl); found.Entry == nil || !bytes.Equal(found.Entry.Body, body) {
				t.Fatalf("the %s owner's body did not come back", owner)
			}
		}
		f.b.Fill(t, slot, entryOf("small"))
		f.b.Want(t, slot, "small")
	}
}

func (f fleet) staleness(t *testing.T) {
	for i, c := range []struct {
		initialAge time.Duration
		maxAge     time.Duration
		leased     bool
	}{{0, ttl, false}, {0, 0, true}, {ttl, ttl, true}, {ttl, store.NoLease, false}} {
		slot := slotOf(t.Name(), strconv.Itoa(i))
		entry := entryOf("old")
		entry.Terms = policy.Terms{Lifetime: ttl, InitialAge: c.initialAge}
		f.a.Fill(t, slot, entry)
		found := f.b.Find(t, slot, c.maxAge)
		if found.Entry == nil || found.Soft || (found.Lease != nil) != c.leased {
			t.Errorf("%+v: found %+v", c, found)
		}
	}
}

func (f fleet) oneLease(t *testing.T) {
	slot := slotOf(t.Name(), "")
	crowd := make([]store.Found, 32)
	var asking sync.WaitGroup
	for i := range crowd {
		asking.Go(func() { crowd[i], _ = []storetest.Node{f.a, f.b}[i%2].Try(t, slot, ttl) })
	}
	asking.Wait()
	var leases []store.Lease
	fills := map[string]int{}
	for _, found := range crowd {
		if found.Lease != nil {
			leases = append(leases, found.Lease)
		} else {
			fills[found.Busy]++
		}
	}
	if len(leases) != 1 || len(fills) != 1 || fills[""] != 0 {
		t.Fatalf("%d leases, and waiters for %v", len(leases), fills)
	}
	if f.b.Find(t, slotOf(t.Name(), "another variant"), ttl).Lease == nil {
		t.Error("the lease holds up another variant")
	}
	leases[0].Release()
	if f.b.Find(t, slot, ttl).Lease == nil {
		t.Error("the lease is not free after its release")
	}
}

func (f fleet) leaseEndsOnce(t *testing.T) {
	slot := slotOf(t.Name(), "")
	first := f.a.Lease(t, slot)
	first.Release()
	second := f.b.Lease(t, slot)
	first.Release()
	wantError(t, commit(first, slot, entryOf("released")), store.ErrPurged)
	rig.Must(t, commit(second, slot, entryOf("second")))
	wantError(t, commit(second, slot, entryOf("twice")), store.ErrPurged)
	f.a.Want(t, slot, "second")
}

func (f fleet) waiters(t *testing.T) {
	commitNew := func(lease store.Lease, slot *store.Slot) { rig.Must(t, commit(lease, slot, entryOf("new"))) }
	release := func(lease store.Lease, _ *store.Slot) { lease.Release() }
	purge := func(_ store.Lease, slot *store.Slot) { f.b.MustPurge(t, invalidate.Purge{Keys: []string{slot.Key}}) }
	for _, c := range []struct {
		name    string
		end     func(store.Lease, *store.Slot)
		outcome store.FillEnd
		holds   string
	}{
		{"commit", commitNew, store.Finished, "new"},
		{"release", release, store.Finished, ""},
		{"purge", purge, store.Voided, ""},
	} {
		slot := slotOf(t.Name()+c.name, "")
		lease := f.a.Lease(t, slot)
		near := f.a.Follow(t, slot)
		far := f.b.Follow(t, slot)
		c.end(lease, slot)
		fillEndOf(t, far) // another node polls Redis, and can only guess how the fill ended
		f.b.Want(t, slot, c.holds)
		if got := fillEndOf(t, near); got != c.outcome {
			t.Errorf("after a %s the outcome is %d, want %d", c.name, got, c.outcome)
		}
	}

	slot := slotOf(t.Name(), "")
	lease := f.a.Lease(t, slot)
	gone, leave := context.WithCancel(t.Context())
	leave()
	f.b.Await(gone, slot, f.b.Find(t, slot, ttl).Busy)
	rig.Must(t, commit(lease, slot, entryOf("outlives its waiter")))
}

func (f fleet) purges(t *testing.T) {
	for kind, naming := range map[string]func(name string) invalidate.Purge{
		"key":   func(name string) invalidate.Purge { return invalidate.Purge{Keys: []string{name}} },
		"route": func(name string) invalidate.Purge { return invalidate.Purge{Marks: invalidate.RouteMarks(name)} },
		"group": func(name string) invalidate.Purge { return invalidate.Purge{Marks: invalidate.GroupMarks(name)} },
		"all":   func(string) invalidate.Purge { return invalidate.Purge{All: true} },
		"backend's group": func(name string) invalidate.Purge {
			return invalidate.Purge{Marks: invalidate.GroupMarks("named " + name)}
		},
	} {
		for _, soft := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s soft=%t", kind, soft), func(t *testing.T) {
				purge := naming(t.Name())
				purge.Soft = soft
				f.purgeIsFinal(t, purge)
			})
		}
	}
}

// purgeIsFinal purges an entry and a fill in flight, beside others of another name.
func (f fleet) purgeIsFinal(t *testing.T, purge invalidate.Purge) {
	at := func(name, variant string) *store.Slot {
		return slotOf(name, variant, "route:"+name, invalidate.GroupMark(name).String())
	}
	name := t.Name()
	other := "beside " + name
	stored := at(name, "stored")
	fetching := at(name, "fetching")
	storedBeside := at(other, "stored")
	fetchingBeside := at(other, "fetching")
	f.a.Fill(t, stored, entryOf("old", "named "+name))
	f.a.Fill(t, storedBeside, entryOf("old", "named "+other))
	late := f.a.Lease(t, fetching)
	lateBeside := f.a.Lease(t, fetchingBeside)
	f.warm(t, stored)

	f.b.MustPurge(t, purge)

	left := leftBy(purge, "old")
	f.a.Want(t, stored, left)
	f.b.Want(t, stored, left)
	wantError(t, commit(late, fetching, entryOf("old", "named "+name)), store.ErrPurged)
	if got := f.b.Holds(t, fetching); got != "" && got != left {
		t.Errorf("the voided fill left %q", got)
	}
	if !purge.All {
		f.a.Want(t, storedBeside, "old")
		rig.Must(t, commit(lateBeside, fetchingBeside, entryOf("old", "named "+other)))
		f.b.Want(t, fetchingBeside, "old")
	}
	f.a.Fill(t, stored, entryOf("new", "named "+name))
	f.b.Want(t, stored, "new")
}

// warm puts a slot in each memory tier that serves.
func (f fleet) warm(t *testing.T, slot *store.Slot) {
	t.Helper()
	f.b.Warm(t, slot)
	if !f.deaf {
		f.a.Warm(t, slot)
	}
}

// leftBy is what a slot Holds after a purge that reaches it.
func leftBy(purge invalidate.Purge, body string) string {
	if purge.Soft {
		return "soft " + body
	}
	return ""
}

func (f fleet) hardAndSoft(t *testing.T) {
	key := invalidate.Purge{Keys: []string{t.Name()}}
	route := invalidate.Purge{Marks: invalidate.RouteMarks(t.Name())}
	slot := slotOf(t.Name(), "", "route:"+t.Name())
	for _, hard := range []invalidate.Purge{key, route} {
		for _, soft := range []invalidate.Purge{key, route} {
			soft.Soft = true
			f.b.Fill(t, slot, entryOf("old"))
			for _, purge := range []invalidate.Purge{soft, hard, soft} {
				f.b.MustPurge(t, purge)
			}
			f.a.Want(t, slot, "")
		}
	}
}

func (f fleet) manyGroups(t *testing.T) {
	slot := slotOf(t.Name(), "")
	late := f.a.Lease(t, slot)
	f.b.MustPurge(t, invalidate.Purge{Marks: invalidate.GroupMarks(t.Name())})
	var others invalidate.Purge
	for i := range 11_000 { // more than Redis's log of group purges holds
		others.AddGroups(strconv.Itoa(i))
	}
	f.b.MustPurge(t, others)
	wantError(t, commit(late, slot, entryOf("old", t.Name())), store.ErrPurged)
	f.b.Want(t, slot, "")
}

func (f fleet) maxVariants(t *testing.T) {
	filling := slotOf(t.Name(), "filling")
	filling.MaxVariants = 3
	lease := f.a.Lease(t, filling)
	for i := range 8 {
		slot := slotOf(t.Name(), strconv.Itoa(i))
		slot.MaxVariants = 3
		f.a.Fill(t, slot, entryOf("latest"))
		f.b.Want(t, slot, "latest")
		if bodies, _ := f.b.Bodies(t, t.Name()); len(bodies) != min(i+1, 3) {
			t.Fatalf("%d variants after %d fills", len(bodies), i+1)
		}
	}
	rig.Must(t, commit(lease, filling, entryOf("a lease is no variant")))
}

func (f fleet) signposts(t *testing.T) {
	base := slotOf(t.Name(), "")
	english := slotOf(t.Name(), "en")
	vary := []string{"Accept-Language"}
	base.MaxVariants = 1 // must not part a signpost from its entry
	rig.Must(t, f.a.Lease(t, base).Commit(ttl,
		store.Put{Variant: base.Variant, Entry: &store.Entry{Vary: vary}},
		store.Put{Variant: english.Variant, Entry: entryOf("hello")}))
	f.b.MustPurge(t, invalidate.Purge{Keys: []string{t.Name()}, Soft: true})

	found := f.b.Find(t, base, ttl)
	isSignpost := found.Entry != nil && found.Entry.IsSignpost() && slices.Equal(found.Entry.Vary, vary)
	if !isSignpost || found.Soft || found.Lease != nil {
		t.Fatalf("found %+v in place of the signpost", found)
	}
	f.b.Want(t, english, "soft hello")
	f.a.Fill(t, base, entryOf("varies no more"))
	if got := f.b.Holds(t, base); got != "varies no more" {
		t.Errorf("the signpost was replaced by %q", got)
	}
}

func (f fleet) inspect(t *testing.T) {
	f.a.Fill(t, slotOf(t.Name(), "1"), entryOf("one"))
	f.a.Fill(t, slotOf(t.Name(), "2"), entryOf("two"))
	f.a.Lease(t, slotOf(t.Name(), "3"))
	f.a.Lease(t, slotOf("beside "+t.Name(), ""))
	if bodies, fills := f.b.Bodies(t, t.Name()); !slices.Equal(bodies, []string{"one", "two"}) || fills != 1 {
		t.Errorf("the key has %q and %d fills", bodies, fills)
	}
	f.b.MustPurge(t, invalidate.Purge{Keys: []string{t.Name()}})
	if bodies, fills := f.b.Bodies(t, t.Name()); bodies != nil || fills != 0 {
		t.Errorf("the purged key has %q and %d fills", bodies, fills)
	}
}

func (f fleet) openWrites(t *testing.T) {
	end := f.a.BeginWrite("").End
	var ended atomic.Bool
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	rig.Must(t, f.a.Drain(storetest.Barrier{Context: ctx, Reached: sync.OnceFunc(func() {
		ended.Store(true)
		end()
	})}))
	if !ended.Load() {
		t.Error("Drain did not wait for the open write")
	}
	rig.Must(t, f.b.AwaitWritesTo(ctx, t.Name()))
}
