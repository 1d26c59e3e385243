package redistore_test

import (
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// stagedSize is the size of a body that is staged, and that a lookup still gets in a batch.
const stagedSize = 32 << 10

func TestAStagedValueJoinsWhatItsHashHolds(t *testing.T) {
	n, redis := startWithRedis(t)
	for key, c := range map[string]struct {
		others    []string // the bodies of other variants
		owner     string
		wantMoved bool // without passing through Lua
	}{
		"nothing":               {wantMoved: true},
		"small variants":        {others: []string{"a", "b"}, wantMoved: true},
		"a larger variant":      {others: []string{noise(2 * stagedSize)}},
		"many variants":         {others: numbered("v", 20)},
		"another owner's value": {others: []string{noise(2 * stagedSize)}, owner: "second", wantMoved: true},
	} {
		t.Run(key, func(t *testing.T) {
			names := numbered("other", len(c.others))
			for i, body := range c.others {
				n.Fill(t, ownedSlotOf(key, "first", names[i]), entryOf(body))
			}
			slot := ownedSlotOf(key, max(c.owner, "first"), "staged")
			for range 2 { // the second replaces the first
				body := noise(stagedSize)
				calls := callsDuring(t, redis, func() { n.Fill(t, slot, entryOf(body)) })
				rig.WantEqual(t, "moved by RENAME", calls["rename"] == 1, c.wantMoved)
				n.Want(t, slot, body)
			}
			for i, body := range c.others {
				n.Want(t, ownedSlotOf(key, "first", names[i]), body)
			}
			_, fills := n.Bodies(t, key)
			rig.WantEqual(t, "leases", fills, 0)
			wantNoStage(t, redis)
			for _, hash := range redis.Keys(t, prefix+"*"+key+"*") {
				if left := redis.Client.PTTL(t.Context(), hash).Val(); left <= ttl/2 || left > ttl {
					t.Errorf("%s expires in %v, want about %v", hash, left, ttl)
				}
			}
		})
	}
}

func TestAStagedValueNeedsItsLease(t *testing.T) {
	n, redis := startWithRedis(t)
	slot := slotOf("k", "")
	late := n.Lease(t, slot)
	redis.Do(t, "DEL", prefix+"k")
	wantError(t, commit(late, slot, entryOf(noise(stagedSize))), store.ErrPurged)
	n.Want(t, slot, "")
	wantNoStage(t, redis)
}

func TestAStagedValueHasTheTimeAndTheSoftPurgesOfItsCommit(t *testing.T) {
	n, _ := startWithRedis(t)
	slot := slotOf("k", "")
	softPurge := invalidate.Purge{Keys: []string{"k"}, Soft: true}
	n.Fill(t, slot, entryOf("old"))
	n.MustPurge(t, softPurge)

	const fetch = 600 * time.Millisecond // past the first renewal
	began := time.Now()
	lease := n.Lease(t, slot)
	time.Sleep(fetch)
	body := noise(stagedSize)
	rig.Must(t, commit(lease, slot, entryOf(body)))
	found := n.Find(t, slot, ttl)
	if found.Entry == nil || found.Soft || found.Lease != nil {
		t.Fatalf("the entry is not fresh: soft %t, leased %t", found.Soft, found.Lease != nil)
	}
	if stored := time.UnixMilli(int64(found.Entry.Stamp)).Sub(began); stored < fetch-5*time.Millisecond {
		t.Errorf("the entry counts as stored %v after a fetch of %v began", stored, fetch)
	}
	n.MustPurge(t, softPurge)
	n.Want(t, slot, "soft "+body)
}

func wantNoStage(t *testing.T, redis *rig.Redis) {
	t.Helper()
	if stages := redis.Keys(t, "*staged:*"); len(stages) > 0 {
		t.Errorf("Redis still holds %q", stages)
	}
}
