// Package storetest has the steps that tests of a store are made of.
package storetest

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// TTL is how long Commit keeps an entry.
const TTL = time.Hour

// Node is a store under test.
type Node struct{ store.Store }

// SlotOf makes the slot of a variant of a key.
func SlotOf(key, variant string, marks ...string) *store.Slot {
	return &store.Slot{Key: key, Variant: keys.Variant{}.With(key, variant), Marks: marks, MaxVariants: 256}
}

// OwnedSlotOf makes the slot of one user's variant of a key.
func OwnedSlotOf(key, owner, variant string, marks ...string) *store.Slot {
	slot := SlotOf(key, owner+" "+variant, marks...)
	slot.Owner = owner
	return slot
}

// PrivateSlotOf makes the slot of a key that is private to a user's credentials.
func PrivateSlotOf(key, user string) *store.Slot {
	slot := OwnedSlotOf(key, user, "")
	slot.Credentials = keys.CredentialsKey(fmt.Sprintf("%x", keys.Variant{}.With(user)))
	return slot
}

// EndOf is the purge that ends the credentials of a private slot.
func EndOf(slot *store.Slot) invalidate.Purge {
	return invalidate.Purge{Keys: []string{slot.Credentials}, Credentials: true}
}

// EntryOf makes an entry that its backend has put in some groups.
func EntryOf(body string, groups ...string) *store.Entry {
	return &store.Entry{
		Status: http.StatusOK,
		Body:   []byte(body),
		Terms:  policy.Terms{Lifetime: policy.Unlimited},
		Groups: invalidate.Spell(invalidate.GroupMarks(groups...)),
	}
}

// AwaitState waits for a state of the store's Status.
func (n Node) AwaitState(t testing.TB, state string) {
	t.Helper()
	rig.Eventually(t, "the state is "+state, func() bool { return n.Status().State == state })
}

// Try is a Lookup that asks again while the node distrusts Redis, as it does after any stall of the machine.
func (n Node) Try(t testing.TB, slot *store.Slot, maxAge time.Duration) (found store.Found, err error) {
	t.Helper()
	rig.Eventually(t, "the store answers", func() bool {
		found, err = n.Lookup(slot, maxAge)
		return !errors.Is(err, redisconn.ErrDown)
	})
	if found.Lease != nil {
		t.Cleanup(found.Lease.Release)
	}
	return found, err
}

// Find is a Try that must not fail.
func (n Node) Find(t testing.TB, slot *store.Slot, maxAge time.Duration) store.Found {
	t.Helper()
	found, err := n.Try(t, slot, maxAge)
	rig.Must(t, err)
	return found
}

// Lease takes a slot's lease. It may have to wait for a voided fill to give its own back.
func (n Node) Lease(t testing.TB, slot *store.Slot) (lease store.Lease) {
	t.Helper()
	rig.Eventually(t, "the lease is free", func() bool {
		lease = n.Find(t, slot, 0).Lease
		return lease != nil
	})
	return lease
}

// Commit stores one entry.
func Commit(lease store.Lease, slot *store.Slot, entry *store.Entry) error {
	return lease.Commit(TTL, store.Put{Variant: slot.Variant, Entry: entry})
}

// Fill leases a slot and commits. It tries again if the fill is voided: a purge does not wait for a node without a
// memory tier, so its notice may reach that node during a later fill.
func (n Node) Fill(t testing.TB, slot *store.Slot, entry *store.Entry) {
	t.Helper()
	var err error
	rig.Eventually(t, "a fill is not voided", func() bool {
		err = Commit(n.Lease(t, slot), slot, entry)
		return !errors.Is(err, store.ErrPurged)
	})
	rig.Must(t, err)
}

// MustPurge is a Purge that must not fail.
func (n Node) MustPurge(t testing.TB, purge invalidate.Purge) {
	t.Helper()
	rig.Must(t, n.Purge(&purge))
}

// Fence begins a write that is expected to make a purge, and raises its fence.
func (n Node) Fence(expected *invalidate.Purge) (end func()) {
	write := n.BeginWrite("")
	write.Expect(expected)
	write.Fence(func(*invalidate.Purge) {})
	return write.End
}

// Holds spells what a slot has: its body, "soft " and its body, or nothing.
func (n Node) Holds(t testing.TB, slot *store.Slot) string {
	t.Helper()
	switch found := n.Find(t, slot, store.NoLease); {
	case found.Entry == nil:
		return ""
	case found.Soft:
		return "soft " + string(found.Entry.Body)
	default:
		return string(found.Entry.Body)
	}
}

// Want checks what a slot Holds. It checks the memory tier first, since a Lookup would renew its copy.
func (n Node) Want(t testing.TB, slot *store.Slot, want string) {
	t.Helper()
	if copied := n.Copy(slot); copied != nil && string(copied.Body) != want {
		t.Errorf("memory has %q for %s, want %q", copied.Body, slot.Key, want)
	}
	if got := n.Holds(t, slot); got != want {
		t.Errorf("%s holds %q, want %q", slot.Key, got, want)
	}
}

// Copy is what memory serves for a slot.
func (n Node) Copy(slot *store.Slot) *store.Entry { return n.Peek(slot.Key, slot.Variant, time.Now()) }

// Warm reads a slot until the memory tier, if there is one, serves it.
func (n Node) Warm(t testing.TB, slot *store.Slot) {
	t.Helper()
	rig.Eventually(t, "memory serves "+slot.Key, func() bool {
		found := n.Find(t, slot, store.NoLease)
		return found.Entry != nil && (n.Copy(slot) != nil || n.Status().MemoryLimit == 0)
	})
}

// Bodies lists what Inspect shows of a key, in order.
func (n Node) Bodies(t testing.TB, key string) (bodies []string, fills int) {
	t.Helper()
	contents, err := n.Inspect(key)
	rig.Must(t, err)
	for _, entry := range contents.Entries {
		bodies = append(bodies, string(entry.Body))
	}
	slices.Sort(bodies)
	return bodies, contents.Fills
}

// WantError checks that an error is, or wraps, another.
func WantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got the error %v, want %v", got, want)
	}
}
