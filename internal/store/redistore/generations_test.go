package redistore

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

func TestACopyInDoubtWaitsForItsCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gs := newGenerations()
		g := gs.join("k", "1")
		served := make(chan bool)
		read := func() {
			go func() { served <- g.serves() }()
			synctest.Wait()
		}
		want := func(when string, serves bool) {
			t.Helper()
			if <-served != serves {
				t.Errorf("%s: want serves=%t", when, serves)
			}
		}
		gs.doubt([]string{"k"})
		read()
		want("no answer from Redis", false)

		read()
		first := gs.takeChecks()[0]
		gs.doubt([]string{"k"})
		gs.finish(first, "1")
		want("confirmed, with a report that came after the read", true)

		read()
		gs.finish(gs.takeChecks()[0], "2")
		want("deleted, with a report that came during the first check", false)
		if len(gs.byKey) != 0 {
			t.Error("an ended generation is still listed")
		}
	})
}

func TestWhatIsHeardDuringAReadCountsAgainstItsCopy(t *testing.T) {
	slot := &store.Slot{Key: "k"}
	for name, hear := range map[string]func(*memory){
		"a changed key":      func(m *memory) { m.keysChanged([]string{"k"}) },
		"a replaced variant": func(m *memory) { m.variantsReplaced("~other " + fieldOf(slot.Variant)) },
		"a lost link":        (*memory).dropAll,
	} {
		m := newMemory()
		m.setLimit(1 << 20)
		began := m.now(1)
		hear(m)
		m.put(slot, new(store.Entry), "1", credentialsState{}, began)
		if m.get(slot.Variant, time.Now()) != nil {
			t.Errorf("the copy serves after %s", name)
		}
	}
}

func TestAGenerationGoesWithItsLastCopy(t *testing.T) {
	m := newMemory()
	m.setLimit(1 << 20)
	slot := &store.Slot{Key: "k"}
	for range 2 {
		m.put(slot, new(store.Entry), "1", credentialsState{}, m.now(1))
	}
	if m.get(slot.Variant, time.Now()) == nil {
		t.Fatal("the copy does not serve")
	}
	m.copies.Invalidate(slot.Variant)
	if len(m.generations.byKey) != 0 {
		t.Error("the generation is still listed")
	}
}
