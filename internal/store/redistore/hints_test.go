package redistore_test

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// The reader hears no purges, so only what it reads from Redis can outdate its hints.
func TestAHintNeverOutlivesItsEntry(t *testing.T) {
	writer, redis := startWithRedis(t)
	reader := storetest.StartDeaf(t, redis)
	reader.Configure(0, rig.Patience)
	purge := func(purge invalidate.Purge) { writer.MustPurge(t, purge) }
	for name, change := range map[string]func(*store.Slot){
		"exact":      func(s *store.Slot) { purge(invalidate.Purge{Keys: []string{s.Key}}) },
		"soft":       func(s *store.Slot) { purge(invalidate.Purge{Keys: []string{s.Key}, Soft: true}) },
		"route":      func(*store.Slot) { purge(invalidate.Purge{Marks: invalidate.RouteMarks("r")}) },
		"soft route": func(*store.Slot) { purge(invalidate.Purge{Marks: invalidate.RouteMarks("r"), Soft: true}) },
		"group":      func(*store.Slot) { purge(invalidate.Purge{Marks: invalidate.GroupMarks("g")}) },
		"all":        func(*store.Slot) { purge(invalidate.Purge{All: true}) },
		"DEL":        func(s *store.Slot) { redis.Do(t, "DEL", prefix+s.Key) },
		"SET":        func(s *store.Slot) { redis.Do(t, "SET", prefix+s.Key, "theirs") },
		"new fill":   func(s *store.Slot) { writer.Fill(t, s, entryOf("new")) },
	} {
		slot := slotOf(name, "", "route:r")
		fresh := func() string {
			if found, _ := reader.Try(t, slot, ttl); found.Entry != nil && !found.Soft {
				return string(found.Entry.Body)
			}
			return ""
		}
		writer.Fill(t, slot, entryOf("old", "g"))
		first := fresh()
		hinted := fresh()
		if first != "old" || hinted != "old" {
			t.Fatalf("%s: read %q and then %q", name, first, hinted)
		}
		change(slot)
		if fresh() == "old" {
			t.Errorf("%s: the old entry is still fresh", name)
		}
	}
}
