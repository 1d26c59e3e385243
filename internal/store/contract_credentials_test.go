package store_test

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
)

func (f fleet) endOfCredentials(t *testing.T) {
	slotFor := func(key, user string) *store.Slot { return storetest.PrivateSlotOf(t.Name()+key, t.Name()+user) }
	// Each user is the first owner of one key, and the second of the other.
	anns := []*store.Slot{slotFor("inbox", "ann"), slotFor("profile", "ann")}
	bobs := []*store.Slot{slotFor("inbox", "bob"), slotFor("profile", "bob")}
	for _, slot := range []*store.Slot{anns[0], bobs[0], bobs[1], anns[1]} {
		f.a.Fill(t, slot, entryOf("v"))
		f.warm(t, slot)
	}
	slow := slotFor("slow", "ann")
	late := f.a.Lease(t, slow)

	f.b.MustPurge(t, storetest.EndOf(slow))

	wantError(t, commit(late, slow, entryOf("old")), store.ErrPurged)
	for _, n := range []storetest.Node{f.a, f.b} {
		for i := range anns {
			n.Want(t, anns[i], "")
			n.Want(t, bobs[i], "v")
		}
		n.Want(t, slow, "")
	}
	f.a.Fill(t, anns[0], entryOf("signed in again"))
	f.b.Want(t, anns[0], "signed in again")
	f.b.Want(t, anns[1], "")
}

func (f fleet) endOfCredentialsDuringTheirFirstFill(t *testing.T) {
	slot := storetest.PrivateSlotOf(t.Name(), t.Name())
	late := f.a.Lease(t, slot)
	f.b.MustPurge(t, storetest.EndOf(slot))
	wantError(t, commit(late, slot, entryOf("old")), store.ErrPurged)
	f.a.Want(t, slot, "")
	f.b.Want(t, slot, "")
}
