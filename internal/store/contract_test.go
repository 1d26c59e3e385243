package store_test

import (
	"context"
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
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// fleet is what the contract runs on: a fills, and b reads and purges. They may be one node.
type fleet struct {
	a, b node
	// deaf says that a hears no purges, so that Redis alone must refuse its fills.
	deaf bool
}

var fleets = map[string]func(*testing.T) fleet{
	"process": func(t *testing.T) fleet {
		start := time.Now()
		n := startLocal(t, func() time.Time { return start })
		return fleet{a: n, b: n}
	},
	"one node": func(t *testing.T) fleet {
		n := startNode(t, rig.StartRedis(t).URL())
		return fleet{a: n, b: n}
	},
	"two nodes": func(t *testing.T) fleet {
		url := rig.StartRedis(t).URL()
		return fleet{a: startNode(t, url), b: startNode(t, url)}
	},
	"no memory tier": func(t *testing.T) fleet {
		url := rig.StartRedis(t).URL()
		f := fleet{a: startNode(t, url), b: startNode(t, url)}
		f.a.Configure(0, rig.Patience)
		f.b.Configure(0, rig.Patience)
		return f
	},
	"a deaf node": func(t *testing.T) fleet {
		redis := rig.StartRedis(t)
		return fleet{startNode(t, redis.AddUser(t, "deaf", "~* &* +@all -subscribe").URL), startNode(t, redis.URL()), true}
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
			t.Run("signposts", f.signposts)
			t.Run("inspect", f.inspect)
			t.Run("open writes", f.openWrites)
		})
	}
}

func (f fleet) roundTrip(t *testing.T) {
	slot := slotOf(t.Name(), "")
	want := store.Entry{
		Status: http.StatusNotFound, Body: []byte("\x00body\xff"), ETag: `"1"`, Groups: []string{"group:g"},
		Header: store.Fields{{Name: "Link", Value: "a"}, {Name: "Link", Value: "b"}}, Terms: policy.Terms{Lifetime: ttl, Public: true},
	}
	if found := f.b.lookup(t, slot, store.NoLease); found.Entry != nil || found.Lease != nil || found.Busy != "" {
		t.Fatalf("an empty slot has %+v", found)
	}
	f.a.fill(t, slot, &want)
	found := f.b.lookup(t, slot, ttl)
	if found.Entry == nil || found.Soft || found.Lease != nil {
		t.Fatalf("found %+v", found)
	}
	got := *found.Entry
	if age := got.Age(time.Now()); age > ttl/2 || got.Stamp == 0 {
		t.Errorf("the age is %s and the stamp %d", age, got.Stamp)
	}
	if got.Stored, got.Stamp = (time.Time{}), 0; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	f.b.warm(t, slot)
	f.b.want(t, slotOf(t.Name(), "another variant"), "")
}

func (f fleet) staleness(t *testing.T) {
	for i, c := range []struct {
		initialAge, maxAge time.Duration
		leased             bool
	}{{0, ttl, false}, {0, 0, true}, {ttl, ttl, true}, {ttl, store.NoLease, false}} {
		slot, entry := slotOf(t.Name(), strconv.Itoa(i)), entryOf("old")
		entry.Terms = policy.Terms{Lifetime: ttl, InitialAge: c.initialAge}
		f.a.fill(t, slot, entry)
		if found := f.b.lookup(t, slot, c.maxAge); found.Entry == nil || found.Soft || found.Lease != nil != c.leased {
			t.Errorf("%+v: found %+v", c, found)
		}
	}
}

func (f fleet) oneLease(t *testing.T) {
	slot, crowd := slotOf(t.Name(), ""), make([]store.Found, 32)
	var asking sync.WaitGroup
	for i := range crowd {
		asking.Go(func() { crowd[i], _ = []node{f.a, f.b}[i%2].try(t, slot, ttl) })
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
	if f.b.lookup(t, slotOf(t.Name(), "another variant"), ttl).Lease == nil {
		t.Error("the lease holds up another variant")
	}
	if leases[0].Release(); f.b.lookup(t, slot, ttl).Lease == nil {
		t.Error("the lease is not free after its release")
	}
}

func (f fleet) leaseEndsOnce(t *testing.T) {
	slot := slotOf(t.Name(), "")
	first := f.a.lease(t, slot)
	first.Release()
	second := f.b.lease(t, slot)
	first.Release()
	wantError(t, commit(first, slot, entryOf("released")), store.ErrPurged)
	rig.Must(t, commit(second, slot, entryOf("second")))
	wantError(t, commit(second, slot, entryOf("twice")), store.ErrPurged)
	f.a.want(t, slot, "second")
}

func (f fleet) waiters(t *testing.T) {
	for _, c := range []struct {
		name    string
		end     func(store.Lease, *store.Slot)
		outcome store.Outcome
		holds   string
	}{
		{"commit", func(l store.Lease, slot *store.Slot) { rig.Must(t, commit(l, slot, entryOf("new"))) }, store.Finished, "new"},
		{"release", func(l store.Lease, _ *store.Slot) { l.Release() }, store.Finished, ""},
		{"purge", func(_ store.Lease, slot *store.Slot) { f.b.purge(t, invalidate.Purge{Keys: []string{slot.Key}}) }, store.Voided, ""},
	} {
		slot := slotOf(t.Name()+c.name, "")
		lease := f.a.lease(t, slot)
		near, far := f.a.follow(t, slot), f.b.follow(t, slot)
		c.end(lease, slot)
		outcomeOf(t, far) // another node polls Redis, and can only guess how the fill ended
		f.b.want(t, slot, c.holds)
		if got := outcomeOf(t, near); got != c.outcome {
			t.Errorf("after a %s the outcome is %d, want %d", c.name, got, c.outcome)
		}
	}

	slot := slotOf(t.Name(), "")
	lease := f.a.lease(t, slot)
	gone, leave := context.WithCancel(t.Context())
	leave()
	f.b.Await(gone, slot, f.b.lookup(t, slot, ttl).Busy)
	rig.Must(t, commit(lease, slot, entryOf("outlives its waiter")))
}

func (f fleet) purges(t *testing.T) {
	for kind, naming := range map[string]func(name string) invalidate.Purge{
		"key":             func(name string) invalidate.Purge { return invalidate.Purge{Keys: []string{name}} },
		"route":           func(name string) invalidate.Purge { return invalidate.Purge{Routes: []string{name}} },
		"group":           func(name string) invalidate.Purge { return invalidate.Purge{Groups: []string{name}} },
		"backend's group": func(name string) invalidate.Purge { return invalidate.Purge{Groups: []string{"named " + name}} },
		"all":             func(string) invalidate.Purge { return invalidate.Purge{All: true} },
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
		return slotOf(name, variant, "route:"+name, invalidate.GroupMark(name))
	}
	name, other := t.Name(), "beside "+t.Name()
	stored, fetching, storedBeside, fetchingBeside := at(name, "stored"), at(name, "fetching"), at(other, "stored"), at(other, "fetching")
	f.a.fill(t, stored, entryOf("old", "named "+name))
	f.a.fill(t, storedBeside, entryOf("old", "named "+other))
	late, lateBeside := f.a.lease(t, fetching), f.a.lease(t, fetchingBeside)
	if f.b.warm(t, stored); !f.deaf {
		f.a.warm(t, stored)
	}

	f.b.purge(t, purge)

	left := map[bool]string{true: "soft old"}[purge.Soft]
	f.a.want(t, stored, left)
	f.b.want(t, stored, left)
	wantError(t, commit(late, fetching, entryOf("old", "named "+name)), store.ErrPurged)
	if got := f.b.holds(t, fetching); got != "" && got != left {
		t.Errorf("the voided fill left %q", got)
	}
	if !purge.All {
		f.a.want(t, storedBeside, "old")
		rig.Must(t, commit(lateBeside, fetchingBeside, entryOf("old", "named "+other)))
		f.b.want(t, fetchingBeside, "old")
	}
	f.a.fill(t, stored, entryOf("new", "named "+name))
	f.b.want(t, stored, "new")
}

func (f fleet) hardAndSoft(t *testing.T) {
	key, route := invalidate.Purge{Keys: []string{t.Name()}}, invalidate.Purge{Routes: []string{t.Name()}}
	slot := slotOf(t.Name(), "", "route:"+t.Name())
	for _, hard := range []invalidate.Purge{key, route} {
		for _, soft := range []invalidate.Purge{key, route} {
			soft.Soft = true
			f.b.fill(t, slot, entryOf("old"))
			for _, purge := range []invalidate.Purge{soft, hard, soft} {
				f.b.purge(t, purge)
			}
			f.a.want(t, slot, "")
		}
	}
}

func (f fleet) manyGroups(t *testing.T) {
	slot := slotOf(t.Name(), "")
	late := f.a.lease(t, slot)
	f.b.purge(t, invalidate.Purge{Groups: []string{t.Name()}})
	var others invalidate.Purge
	for i := range 11_000 { // more than Redis's log of group purges holds
		others.Groups = append(others.Groups, strconv.Itoa(i))
	}
	f.b.purge(t, others)
	wantError(t, commit(late, slot, entryOf("old", t.Name())), store.ErrPurged)
	f.b.want(t, slot, "")
}

func (f fleet) maxVariants(t *testing.T) {
	filling := slotOf(t.Name(), "filling")
	filling.MaxVariants = 3
	lease := f.a.lease(t, filling)
	for i := range 8 {
		slot := slotOf(t.Name(), strconv.Itoa(i))
		slot.MaxVariants = 3
		f.a.fill(t, slot, entryOf("latest"))
		f.b.want(t, slot, "latest")
		if bodies, _ := f.b.contents(t, t.Name()); len(bodies) != min(i+1, 3) {
			t.Fatalf("%d variants after %d fills", len(bodies), i+1)
		}
	}
	rig.Must(t, commit(lease, filling, entryOf("a lease is no variant")))
}

func (f fleet) signposts(t *testing.T) {
	base, english := slotOf(t.Name(), ""), slotOf(t.Name(), "en")
	vary := []string{"Accept-Language"}
	base.MaxVariants = 1 // must not part a signpost from its entry
	rig.Must(t, f.a.lease(t, base).Commit(ttl,
		store.Write{Variant: base.Variant, Entry: &store.Entry{Vary: vary}},
		store.Write{Variant: english.Variant, Entry: entryOf("hello")}))
	f.b.purge(t, invalidate.Purge{Keys: []string{t.Name()}, Soft: true})

	found := f.b.lookup(t, base, ttl)
	if found.Entry == nil || !found.Entry.IsSignpost() || !slices.Equal(found.Entry.Vary, vary) || found.Soft || found.Lease != nil {
		t.Fatalf("found %+v in place of the signpost", found)
	}
	f.b.want(t, english, "soft hello")
	f.a.fill(t, base, entryOf("varies no more"))
	if got := f.b.holds(t, base); got != "varies no more" {
		t.Errorf("the signpost was replaced by %q", got)
	}
}

func (n node) contents(t *testing.T, key string) (bodies []string, fills int) {
	t.Helper()
	contents, err := n.Inspect(key)
	rig.Must(t, err)
	for _, entry := range contents.Entries {
		bodies = append(bodies, string(entry.Body))
	}
	slices.Sort(bodies)
	return bodies, contents.Fills
}

func (f fleet) inspect(t *testing.T) {
	f.a.fill(t, slotOf(t.Name(), "1"), entryOf("one"))
	f.a.fill(t, slotOf(t.Name(), "2"), entryOf("two"))
	f.a.lease(t, slotOf(t.Name(), "3"))
	f.a.lease(t, slotOf("beside "+t.Name(), ""))
	if bodies, fills := f.b.contents(t, t.Name()); !slices.Equal(bodies, []string{"one", "two"}) || fills != 1 {
		t.Errorf("the key has %q and %d fills", bodies, fills)
	}
	f.b.purge(t, invalidate.Purge{Keys: []string{t.Name()}})
	if bodies, fills := f.b.contents(t, t.Name()); bodies != nil || fills != 0 {
		t.Errorf("the purged key has %q and %d fills", bodies, fills)
	}
}

func (f fleet) openWrites(t *testing.T) {
	end := f.a.BeginWrite()
	var ended atomic.Bool
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	rig.Must(t, f.a.Drain(watched{ctx, sync.OnceFunc(func() {
		ended.Store(true)
		end()
	})}))
	if !ended.Load() {
		t.Error("Drain did not wait for the open write")
	}
	rig.Must(t, f.b.AwaitWrites(ctx))
}
