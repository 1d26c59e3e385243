package store_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func startWithRedis(t *testing.T) (node, *rig.Redis) {
	t.Parallel()
	redis := rig.StartRedis(t)
	return startNode(t, redis.URL()), redis
}

func TestAForeignValueIsLeftAlone(t *testing.T) {
	n, redis := startWithRedis(t)
	for _, write := range [][]any{{"SET", "x"}, {"HSET", "field", "longer than the head of a stored value"}, {"RPUSH", "x"}, {"ZADD", 1, "x"}} {
		key := write[0].(string)
		slot := slotOf(key, "", "route:r")
		n.fill(t, slot, entryOf("lists the key in its mark"))
		late := n.lease(t, slot)
		redis.Do(t, "DEL", prefix+key)
		redis.Do(t, append([]any{write[0], prefix + key}, write[1:]...)...)
		before := redis.Do(t, "DUMP", prefix+key).Val()

		wantError(t, commit(late, slot, entryOf("late")), store.ErrPurged)
		_, err := n.try(t, slot, ttl)
		wantError(t, err, store.ErrForeign)
		_, err = n.Inspect(key)
		wantError(t, err, store.ErrForeign)
		n.purge(t, invalidate.Purge{Keys: []string{key}, Soft: true})
		n.purge(t, invalidate.Purge{Keys: []string{key}, Routes: []string{"r"}})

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
		n.fill(t, slot, entryOf("old"))
		redis.Do(t, "HSET", prefix+key, "theirs", "x")
		n.purge(t, invalidate.Purge{Keys: []string{key}, Soft: i%2 == 0})
		if found, _ := n.try(t, slot, store.NoLease); found.Entry != nil && !found.Soft {
			t.Errorf("the purge of %s was lost", key)
		}
		if redis.Do(t, "HGET", prefix+key, "theirs").Val() != "x" {
			t.Errorf("the foreign field of %s is gone", key)
		}
	}
}

func TestAPlainDELIsAFullPurge(t *testing.T) {
	n, redis := startWithRedis(t)
	stored, fetching := slotOf("k", "stored"), slotOf("k", "fetching")
	n.fill(t, stored, entryOf("old"))
	late := n.lease(t, fetching)
	n.warm(t, stored)
	redis.Do(t, "DEL", prefix+"k")
	wantError(t, commit(late, fetching, entryOf("old")), store.ErrPurged)
	rig.Eventually(t, "memory drops its copy", func() bool { return n.peek(stored) == nil })
	n.want(t, stored, "")
	n.want(t, fetching, "")
}

func TestAnEvictedMarkLosesNoPurge(t *testing.T) {
	n, redis := startWithRedis(t)
	for i, c := range []struct {
		before, after string
		purge         invalidate.Purge
	}{
		{before: "{route:r}", purge: invalidate.Purge{Routes: []string{"r"}}},
		{before: "{group:g}", purge: invalidate.Purge{Groups: []string{"g"}}},
		{before: "{all}", purge: invalidate.Purge{All: true}},
		// The root holds the log of group purges.
		{before: "{all}", purge: invalidate.Purge{Groups: []string{"g"}}},
		{after: "{all}", purge: invalidate.Purge{Groups: []string{"g"}}},
	} {
		key := strconv.Itoa(i)
		stored, fetching := slotOf(key, "stored", "route:r"), slotOf(key, "fetching", "route:r")
		n.fill(t, stored, entryOf("old", "g"))
		late := n.lease(t, fetching)
		evicted := redis.Client.Del(t.Context(), prefix+c.before).Val()
		n.purge(t, c.purge)
		if evicted += redis.Client.Del(t.Context(), prefix+c.after).Val(); evicted != 1 {
			t.Fatalf("%+v: there was no mark to evict", c)
		}
		wantError(t, commit(late, fetching, entryOf("old", "g")), store.ErrPurged)
		n.want(t, stored, "")
		n.want(t, fetching, "")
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
		n.fill(t, slot, entryOf("old"))
		for field, value := range redis.Client.HGetAll(t.Context(), prefix+name).Val() {
			redis.Do(t, "HSET", prefix+name, field, spoil(value))
		}
		n.want(t, slot, "")
		n.fill(t, slot, entryOf("new"))
		n.want(t, slot, "new")
	}
}

func TestEveryKeyHasThePrefixAndExpires(t *testing.T) {
	n, redis := startWithRedis(t)
	check := func(after string) {
		t.Helper()
		for _, key := range redis.Keys(t, "*") {
			if left, _ := redis.Do(t, "PTTL", key).Int64(); left == -1 || left > ttl.Milliseconds() || !strings.HasPrefix(key, prefix) {
				t.Errorf("after %s, %s has a PTTL of %d", after, key, left)
			}
		}
	}
	slot := slotOf("k", "", "route:r")
	n.Claim("work", time.Minute)
	n.lease(t, slotOf("only leased", "", "route:s"))
	check("a lease")
	for _, purge := range []invalidate.Purge{
		{Keys: []string{"k", "absent"}}, {Routes: []string{"r", "absent"}}, {Groups: []string{"g", "absent"}}, {All: true},
	} {
		for _, purge.Soft = range []bool{true, false} {
			n.fill(t, slot, entryOf("v", "g"))
			check("a fill")
			n.purge(t, purge)
			check("a purge")
			n.holds(t, slot)
			check("a read")
		}
	}
}

func TestAShortLifeDoesNotCutALongOne(t *testing.T) {
	n, redis := startWithRedis(t)
	long, short := slotOf("k", "long", "route:r"), slotOf("k", "short", "route:r")
	n.fill(t, long, entryOf("v", "g"))
	rig.Must(t, n.lease(t, short).Commit(time.Minute, store.Write{Variant: short.Variant, Entry: entryOf("v", "g")}))
	for _, key := range []string{"k", "{route:r}", "{group:g}", "{all}"} {
		if left, _ := redis.Do(t, "PTTL", prefix+key).Int64(); left < ttl.Milliseconds()/2 {
			t.Errorf("%s has a PTTL of %d", key, left)
		}
	}
}

func TestAWidePurgeFreesItsEntries(t *testing.T) {
	n, redis := startWithRedis(t)
	for i := range 250 { // more than one step of a sweep
		n.fill(t, slotOf("k"+strconv.Itoa(i), "", "route:r"), entryOf("v"))
	}
	n.purge(t, invalidate.Purge{Routes: []string{"r"}})
	rig.Eventually(t, "the keys are gone", func() bool { return len(redis.Keys(t, prefix+"k*")) == 0 })
}

func TestAFullRedisStillPurges(t *testing.T) {
	n, redis := startWithRedis(t)
	byKey, byRoute := slotOf("a", ""), slotOf("b", "", "route:r")
	n.fill(t, byKey, entryOf("old"))
	n.fill(t, byRoute, entryOf("old"))
	redis.Do(t, "CONFIG", "SET", "maxmemory", 1)
	_, err := n.try(t, slotOf("c", ""), ttl)
	wantError(t, err, store.ErrFull)
	n.purge(t, invalidate.Purge{Keys: []string{"a"}, Routes: []string{"r"}, Groups: []string{"g"}, Soft: true})
	redis.Do(t, "CONFIG", "SET", "maxmemory", 0)
	for _, slot := range []*store.Slot{byKey, byRoute} {
		if got := n.holds(t, slot); got == "old" {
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
