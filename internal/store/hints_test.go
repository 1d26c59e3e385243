package store_test

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// The reader hears no purges, so only what it reads from Redis can outdate its hints.
func TestAHintNeverOutlivesItsEntry(t *testing.T) {
	writer, redis := startWithRedis(t)
	reader := startNode(t, redis.AddUser(t, "deaf", "~* &* +@all -subscribe").URL)
	reader.Configure(0, rig.Patience)
	for name, change := range map[string]func(*store.Slot){
		"exact":      func(s *store.Slot) { writer.purge(t, invalidate.Purge{Keys: []string{s.Key}}) },
		"soft":       func(s *store.Slot) { writer.purge(t, invalidate.Purge{Keys: []string{s.Key}, Soft: true}) },
		"route":      func(*store.Slot) { writer.purge(t, invalidate.Purge{Routes: []string{"r"}}) },
		"soft route": func(*store.Slot) { writer.purge(t, invalidate.Purge{Routes: []string{"r"}, Soft: true}) },
		"group":      func(*store.Slot) { writer.purge(t, invalidate.Purge{Groups: []string{"g"}}) },
		"all":        func(*store.Slot) { writer.purge(t, invalidate.Purge{All: true}) },
		"DEL":        func(s *store.Slot) { redis.Do(t, "DEL", prefix+s.Key) },
		"SET":        func(s *store.Slot) { redis.Do(t, "SET", prefix+s.Key, "theirs") },
		"new fill":   func(s *store.Slot) { writer.fill(t, s, entryOf("new")) },
	} {
		slot := slotOf(name, "", "route:r")
		fresh := func() string {
			if found, _ := reader.try(t, slot, ttl); found.Entry != nil && !found.Soft {
				return string(found.Entry.Body)
			}
			return ""
		}
		writer.fill(t, slot, entryOf("old", "g"))
		if first, hinted := fresh(), fresh(); first != "old" || hinted != "old" {
			t.Fatalf("%s: read %q and then %q", name, first, hinted)
		}
		if change(slot); fresh() == "old" {
			t.Errorf("%s: the old entry is still fresh", name)
		}
	}
}
