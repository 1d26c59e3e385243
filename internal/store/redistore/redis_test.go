package redistore_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func TestAForeignValueIsLeftAlone(t *testing.T) {
	n, redis := startWithRedis(t)
	for _, write := range [][]any{
		{"SET", "x"},
		{"HSET", "field", "longer than the head of a stored value"},
		{"RPUSH", "x"},
		{"ZADD", 1, "x"},
	} {
		key := write[0].(string)
		slot := slotOf(key, "", "route:r")
		n.Fill(t, slot, entryOf("lists the key in its mark"))
		late := n.Lease(t, slot)
		redis.Do(t, "DEL", prefix+key)
		redis.Do(t, append([]any{write[0], prefix + key}, write[1:]...)...)
		before := redis.Do(t, "DUMP", prefix+key).Val()

		wantError(t, commit(late, slot, entryOf("late")), store.ErrPurged)
		_, err := n.Try(t, slot, ttl)
		wantError(t, err, store.ErrForeign)
		_, err = n.Inspect(key)
		wantError(t, err, store.ErrForeign)
		n.MustPurge(t, invalidate.Purge{Keys: []string{key}, Soft: true})
		n.MustPurge(t, invalidate.Purge{Keys: []string{key}, Marks: invalidate.RouteMarks("r")})

		if redis.Do(t, "DUMP", prefix+key).Val() != before || redis.Do(t, "PTTL", prefix+key).Val() != int64(-1) {
			t.Errorf("the value of a %s was changed", key)
		}
	}
}

func TestAForeignFieldInOurHashNeitherStopsAPurgeNorIsPurged(t *testing.T) {
	n, redis := startWithRedis(t)
	for i := range 16 { // a script that samples one field is right half of the time
		key := strconv.Itoa(i)
		slot := slotOf(key, "")
		n.Fill(t, slot, entryOf("old"))
		redis.Do(t, "HSET", prefix+key, "theirs", "x")
		n.MustPurge(t, invalidate.Purge{Keys: []string{key}, Soft: i%2 == 0})
		if found, _ := n.Try(t, slot, store.NoLease); found.Entry != nil && !found.Soft {
			t.Errorf("the purge of %s was lost", key)
		}
		if redis.Do(t, "HGET", prefix+key, "theirs").Val() != "x" {
			t.Errorf("the foreign field of %s is gone", key)
		}
	}
}

func TestAPlainDELIsAFullPurge(t *testing.T) {
	n, redis := startWithRedis(t)
	stored := slotOf("k", "stored")
	fetching := slotOf("k", "fetching")
	n.Fill(t, stored, entryOf("old"))
	late := n.Lease(t, fetching)
	n.Warm(t, stored)
	redis.Do(t, "DEL", prefix+"k")
	wantError(t, commit(late, fetching, entryOf("old")), store.ErrPurged)
	rig.Eventually(t, "memory drops its copy", func() bool { return n.Copy(stored) == nil })
	n.Want(t, stored, "")
	n.Want(t, fetching, "")
}

func TestAnEvictedMarkLosesNoPurge(t *testing.T) {
	n, redis := startWithRedis(t)
	for i, c := range []struct {
		before string
		after  string
		purge  invalidate.Purge
	}{
		{before: "{route:r}", purge: invalidate.Purge{Marks: invalidate.RouteMarks("r")}},
		{before: "{group:g}", purge: invalidate.Purge{Marks: invalidate.GroupMarks("g")}},
		{before: "{all}", purge: invalidate.Purge{All: true}},
		// The root holds the log of group purges.
		{before: "{all}", purge: invalidate.Purge{Marks: invalidate.GroupMarks("g")}},
		{after: "{all}", purge: invalidate.Purge{Marks: invalidate.GroupMarks("g")}},
	} {
		key := strconv.Itoa(i)
		stored := slotOf(key, "stored", "route:r")
		fetching := slotOf(key, "fetching", "route:r")
		n.Fill(t, stored, entryOf("old", "g"))
		late := n.Lease(t, fetching)
		evicted := redis.Client.Del(t.Context(), prefix+c.before).Val()
		n.MustPurge(t, c.purge)
		evicted += redis.Client.Del(t.Context(), prefix+c.after).Val()
		if evicted != 1 {
			t.Fatalf("%+v: there was no mark to evict", c)
		}
		wantError(t, commit(late, fetching, entryOf("old", "g")), store.ErrPurged)
		n.Want(t, stored, "")
		n.Want(t, fetching, "")
	}
}

func TestAnUnreadableValueIsAMiss(t *testing.T) {
	n, redis := startWithRedis(t)
	for name, spoil := range map[string]func(string) string{
		"a later version": func(value string) string { return "\x02" + value[1:] },
		"cut short":       func(value string) string { return value[:len(value)-1] },
		"empty":           func(string) string { return "" },
	} {
		slot := slotOf(name, "")
		n.Fill(t, slot, entryOf("old"))
		for field, value := range redis.Client.HGetAll(t.Context(), prefix+name).Val() {
			redis.Do(t, "HSET", prefix+name, field, spoil(value))
		}
		n.Want(t, slot, "")
		n.Fill(t, slot, entryOf("new"))
		n.Want(t, slot, "new")
	}
}

func TestEveryKeyHasThePrefixAndExpires(t *testing.T) {
	n, redis := startWithRedis(t)
	check := func(after string) {
		t.Helper()
		for _, key := range redis.Keys(t, "*") {
			left, _ := redis.Do(t, "PTTL", key).Int64()
			if left == -1 || left > ttl.Milliseconds() || !strings.HasPrefix(key, prefix) {
				t.Errorf("after %s, %s has a PTTL of %d", after, key, left)
			}
		}
	}
	slot := ownedSlotOf("k", "first", "", "route:r", "route:*s|r")
	apart := ownedSlotOf("k", "second", "", "route:r")
	n.Claim("work", time.Minute)
	n.Lease(t, slotOf("only leased", "", "route:s"))
	check("a lease")
	for _, purge := range []invalidate.Purge{
		{Keys: []string{"k", "absent"}},
		{Marks: invalidate.RouteMarks("r", "absent")},
		{Marks: invalidate.RouteMarks("*s", "*absent"), Spared: []string{"r", "absent"}},
		{Marks: invalidate.GroupMarks("g", "absent")},
		{All: true},
	} {
		for _, purge.Soft = range []bool{true, false} {
			n.Fill(t, slot, entryOf("v", "g"))
			n.Fill(t, apart, entryOf("v", "g"))
			check("a fill")
			n.MustPurge(t, purge)
			check("a purge")
			n.Holds(t, slot)
			check("a read")
		}
	}
}

func TestAShortLifeDoesNotCutALongOne(t *testing.T) {
	n, redis := startWithRedis(t)
	long := slotOf("k", "long", "route:r")
	short := slotOf("k", "short", "route:r")
	n.Fill(t, long, entryOf("v", "g"))
	rig.Must(t, n.Lease(t, short).Commit(time.Minute, store.Put{Variant: short.Variant, Entry: entryOf("v", "g")}))
	for _, key := range []string{"k", "{route:r}", "{group:g}", "{all}"} {
		if left, _ := redis.Do(t, "PTTL", prefix+key).Int64(); left < ttl.Milliseconds()/2 {
			t.Errorf("%s has a PTTL of %d", key, left)
		}
	}
}

func TestAWidePurgeFreesItsEntries(t *testing.T) {
	n, redis := startWithRedis(t)
	for i := range 250 { // more than one step of a sweep
		n.Fill(t, slotOf("k"+strconv.Itoa(i), "", "route:r"), entryOf("v"))
	}
	n.MustPurge(t, invalidate.Purge{Marks: invalidate.RouteMarks("r")})
	rig.Eventually(t, "the keys are gone", func() bool { return len(redis.Keys(t, prefix+"k*")) == 0 })
}

func TestAFullRedisStillPurges(t *testing.T) {
	n, redis := startWithRedis(t)
	byKey := slotOf("a", "")
	byRoute := slotOf("b", "", "route:r")
	byShared := slotOf("d", "", "route:*s|d")
	spared := slotOf("e", "", "route:*s|e")
	n.Fill(t, byShared, entryOf("old"))
	n.Fill(t, spared, entryOf("old"))
	late := n.Lease(t, slotOf("f", ""))
	n.Fill(t, byKey, entryOf("old"))
	n.Fill(t, byRoute, entryOf("old"))
	redis.Do(t, "CONFIG", "SET", "maxmemory", 1)
	_, err := n.Try(t, slotOf("c", ""), ttl)
	wantError(t, err, store.ErrFull)
	wantError(t, commit(late, slotOf("f", ""), entryOf("has no room")), store.ErrFull)
	n.MustPurge(t, invalidate.Purge{
		Keys:   []string{"a"},
		Marks:  append(invalidate.RouteMarks("r", "*s"), invalidate.GroupMarks("g")...),
		Spared: []string{"e"},
		Soft:   true,
	})
	redis.Do(t, "CONFIG", "SET", "maxmemory", 0)
	n.Want(t, spared, "old")
	for _, slot := range []*store.Slot{byKey, byRoute, byShared} {
		if got := n.Holds(t, slot); got == "old" {
			t.Errorf("%s is still fresh", slot.Key)
		}
	}
}

func TestAClaimHasOneHolder(t *testing.T) {
	a, redis := startWithRedis(t)
	b := startNode(t, redis.URL())
	got := [...]bool{a.Claim("x", ttl), b.Claim("x", ttl), a.Claim("x", ttl), b.Claim("y", ttl)}
	if got != [...]bool{true, false, true, true} {
		t.Errorf("claimed %v", got)
	}
}
