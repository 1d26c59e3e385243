package store_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// manyVariants goes past the size up to which Redis counts a hash's variants at each commit.
func (f fleet) manyVariants(t *testing.T) {
	const limit = 80
	for i := range limit + 20 {
		slot := slotOf(t.Name(), strconv.Itoa(i))
		slot.MaxVariants = limit
		f.a.Fill(t, slot, entryOf("v"))
		if i%10 == 0 {
			f.a.Fill(t, slot, entryOf("a refill takes no more room"))
		}
	}
	bodies, _ := f.b.Bodies(t, t.Name())
	rig.WantEqual(t, "variants", len(bodies), limit)
}

func (f fleet) manyOwners(t *testing.T) {
	const owners = store.ListedOwners + 10
	slots := make([]*store.Slot, owners)
	for i := range slots {
		slots[i] = ownedSlotOf(t.Name(), strconv.Itoa(i), "")
		slots[i].MaxVariants = 1
		f.a.Fill(t, slots[i], entryOf(slots[i].Owner))
	}
	for _, slot := range slots {
		f.b.Want(t, slot, slot.Owner)
	}
	contents, err := f.b.Inspect(t.Name())
	rig.Must(t, err)
	rig.WantEqual(t, "listed entries", len(contents.Entries), store.ListedOwners)
	rig.WantEqual(t, "unlisted owners", contents.UnlistedOwners, 10)

	f.a.MustPurge(t, invalidate.Purge{Keys: []string{t.Name()}})
	f.a.Fill(t, slots[1], entryOf("new"))
	for _, slot := range slots[2:] {
		f.b.Want(t, slot, "")
	}
	bodies, _ := f.b.Bodies(t, t.Name())
	rig.WantSame(t, "bodies", bodies, []string{"new"})
}

func (f fleet) maxVariantsOfOwner(t *testing.T) {
	for variant := range 5 {
		for _, owner := range []string{"a", "b", "c"} {
			slot := ownedSlotOf(t.Name(), owner, strconv.Itoa(variant))
			slot.MaxVariants = 2
			f.a.Fill(t, slot, entryOf(owner))
			f.b.Want(t, slot, owner)
		}
	}
	bodies, _ := f.b.Bodies(t, t.Name())
	if !slices.Equal(bodies, []string{"a", "a", "b", "b", "c", "c"}) {
		t.Errorf("the key has %q", bodies)
	}
}

func (f fleet) purgesOfOwners(t *testing.T) {
	name := t.Name()
	for _, purge := range []invalidate.Purge{
		{Keys: []string{name}},
		{Keys: []string{name}, Soft: true},
		{Marks: invalidate.RouteMarks(name)},
		{Marks: invalidate.RouteMarks(name), Soft: true},
	} {
		first := ownedSlotOf(name, "first", "", "route:"+name)
		second := ownedSlotOf(name, "second", "", "route:"+name)
		fetching := ownedSlotOf(name, "third", "", "route:"+name)
		for _, slot := range []*store.Slot{first, second} {
			f.a.Fill(t, slot, entryOf("old"))
			f.warm(t, slot)
		}
		late := f.a.Lease(t, fetching)

		f.b.MustPurge(t, purge)

		wantError(t, commit(late, fetching, entryOf("old")), store.ErrPurged)
		f.a.Want(t, first, leftBy(purge, "old"))
		f.b.Fill(t, first, entryOf("a new life of the key revives nobody"))
		f.a.Want(t, second, leftBy(purge, "old"))
		f.b.Want(t, second, leftBy(purge, "old"))
	}
}

func (f fleet) groupOfOneOwner(t *testing.T) {
	owners := []string{"a", "b", "c"}
	for _, owner := range owners {
		f.a.Fill(t, ownedSlotOf(t.Name(), owner, ""), entryOf(owner, t.Name()+owner))
	}
	for i, purged := range owners {
		f.b.MustPurge(t, invalidate.Purge{Marks: invalidate.GroupMarks(t.Name() + purged)})
		f.a.Want(t, ownedSlotOf(t.Name(), purged, ""), "")
		for _, owner := range owners[i+1:] {
			f.a.Want(t, ownedSlotOf(t.Name(), owner, ""), owner)
		}
	}
}
