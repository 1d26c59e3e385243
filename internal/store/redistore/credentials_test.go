package redistore_test

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/redistore"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func TestCredentialsWithoutEntriesLeaveNothingAndTellNobody(t *testing.T) {
	n, redis := startWithRedis(t)
	notices := redis.Client.Subscribe(t.Context(), prefix+"purges")
	defer notices.Close()
	_, err := notices.Receive(t.Context())
	rig.Must(t, err)

	junk := storetest.PrivateSlotOf("k", "junk")
	n.Lease(t, junk)
	n.MustPurge(t, storetest.EndOf(junk))
	ann := storetest.PrivateSlotOf("k", "ann")
	n.Fill(t, ann, entryOf("v"))
	n.MustPurge(t, storetest.EndOf(ann))

	first, err := notices.ReceiveMessage(t.Context())
	rig.Must(t, err)
	rig.WantSame(t, "the first notice", invalidate.ParseNotice(first.Payload).Keys, []string{ann.Credentials})
	rig.WantSame(t, "records", redis.Keys(t, `*\[credentials\]*`), []string{})
}

func TestAnEndThatIsUnderWayIsAnnouncedAgain(t *testing.T) {
	a, redis := startWithRedis(t)
	b := startNode(t, redis.URL())
	slot := storetest.PrivateSlotOf("k", "ann")
	a.Fill(t, slot, entryOf("v"))
	ending := a.Store.(*redistore.Store)
	for range 2 { // as by two nodes that die before they tell the others
		filled, err := ending.BeginToEnd(slot.Credentials)
		rig.Must(t, err)
		rig.WantSame(t, "the credentials to announce", filled, []string{slot.Credentials})
	}
	b.MustPurge(t, storetest.EndOf(slot))
	filled, err := ending.BeginToEnd(slot.Credentials)
	rig.Must(t, err)
	rig.WantEqual(t, "left to announce", len(filled), 0)
}

func TestAnEvictedRecordOfCredentialsTakesTheirCopies(t *testing.T) {
	n, redis := startWithRedis(t)
	slot := storetest.PrivateSlotOf("k", "ann")
	n.Fill(t, slot, entryOf("v"))
	n.Warm(t, slot)
	redis.Do(t, "DEL", prefix+slot.Credentials)
	rig.Eventually(t, "the copy is gone", func() bool { return n.Copy(slot) == nil })
	n.Want(t, slot, "")
}

func TestOwedEndsOfCredentialsAreBoundedAndNeverWiden(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	link := rig.StartLink(t, redis.Addr)
	n := startNode(t, "redis://"+link.Addr)
	early, late := storetest.PrivateSlotOf("k", "early"), storetest.PrivateSlotOf("k", "late")
	bystander := storetest.PrivateSlotOf("k", "bystander")
	for _, slot := range []*store.Slot{early, late, bystander} {
		n.Fill(t, slot, entryOf("v"))
		n.Warm(t, slot)
	}

	link.Cut()
	n.AwaitState(t, "down")
	end := func(slot *store.Slot) { wantError(t, n.Purge(new(storetest.EndOf(slot))), store.ErrOwed) }
	end(early)
	for _, junk := range numbered("junk", 25_000) {
		end(storetest.PrivateSlotOf("k", junk))
	}
	end(late)
	rig.WantEqual(t, "owed", n.Status().OwedPurges, 10_001)

	link.Restore()
	n.AwaitState(t, "ok")
	n.Want(t, early, "")
	n.Want(t, late, "")
	n.Want(t, bystander, "v")
}
