package store_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// carrying makes a slot with the test's shared mark.
func carrying(t *testing.T, carrier string) *store.Slot {
	mark := "route:*" + t.Name()
	if carrier != "" {
		mark += "|" + carrier
	}
	return slotOf(t.Name()+carrier, "", mark)
}

// sharedMarks holds a random run of fills and purges against a model.
func (f fleet) sharedMarks(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	carriers := []string{"a", "b", "c", ""}
	holds := map[string]string{}
	for range 60 {
		purge := invalidate.Purge{Marks: invalidate.RouteMarks("*" + t.Name()), Soft: r.IntN(3) == 0}
		for _, carrier := range carriers {
			if r.IntN(2) == 0 && holds[carrier] != "v" {
				f.a.Fill(t, carrying(t, carrier), entryOf("v"))
				holds[carrier] = "v"
			}
			if carrier != "" && r.IntN(3) > 0 {
				purge.Spared = append(purge.Spared, carrier)
			}
		}
		for range 1 + r.IntN(2) { // as a retry would
			f.b.MustPurge(t, purge)
		}
		for _, carrier := range carriers {
			if holds[carrier] != "" && !slices.Contains(purge.Spared, carrier) {
				holds[carrier] = leftBy(purge, "v")
			}
			if r.IntN(2) == 0 { // a read changes the mark, so it must not follow each purge
				f.a.Want(t, carrying(t, carrier), holds[carrier])
				f.b.Want(t, carrying(t, carrier), holds[carrier])
			}
		}
	}
}

func (f fleet) sparedFill(t *testing.T) {
	spared := carrying(t, "spared")
	reached := carrying(t, "reached")
	for _, soft := range []bool{false, true} {
		sparedLease := f.a.Lease(t, spared)
		reachedLease := f.a.Lease(t, reached)
		class := invalidate.RouteMarks("*" + t.Name())
		f.b.MustPurge(t, invalidate.Purge{Marks: class, Spared: []string{"spared"}, Soft: soft})
		rig.Must(t, commit(sparedLease, spared, entryOf("v")))
		wantError(t, commit(reachedLease, reached, entryOf("v")), store.ErrPurged)
		f.b.Want(t, spared, "v")
	}
}

func (f fleet) entryInManyGroups(t *testing.T) {
	groups := make([]string, 2000)
	for i := range groups {
		groups[i] = t.Name() + strconv.Itoa(i)
	}
	slot := slotOf(t.Name(), "")
	lease := f.a.Lease(t, slot)
	f.b.MustPurge(t, invalidate.Purge{Marks: invalidate.GroupMarks("another, during the fill")})
	rig.Must(t, commit(lease, slot, entryOf("v", groups...)))
	f.warm(t, slot)
	for _, c := range []struct {
		purge invalidate.Purge
		left  string
	}{
		{invalidate.Purge{Marks: invalidate.GroupMarks("another")}, "v"},
		{invalidate.Purge{Marks: invalidate.GroupMarks(groups[1999:]...), Soft: true}, "soft v"},
		{invalidate.Purge{Marks: invalidate.GroupMarks("another")}, "soft v"},
		{invalidate.Purge{Marks: invalidate.GroupMarks(groups[777:778]...)}, ""},
	} {
		f.b.MustPurge(t, c.purge)
		f.a.Want(t, slot, c.left)
		f.b.Want(t, slot, c.left)
	}
}
