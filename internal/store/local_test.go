package store_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestLocalEntriesAgeByItsClock(t *testing.T) {
	start := time.Now()
	now := start
	n, slot := startLocal(t, func() time.Time { return now }), slotOf("k", "")
	n.fill(t, slot, entryOf("v"))
	for _, c := range []struct {
		age          time.Duration
		held, leased bool
	}{{time.Minute - 1, true, false}, {time.Minute, true, true}, {ttl - 1, true, true}, {ttl, false, true}} {
		now = start.Add(c.age)
		found := n.lookup(t, slot, time.Minute)
		if found.Entry != nil != c.held || found.Lease != nil != c.leased || c.held && found.Entry.Age(now) != c.age {
			t.Errorf("%+v: found %+v", c, found)
		}
		if found.Lease != nil {
			found.Lease.Release()
		}
	}
}

func TestLocalStaysWithinItsMemory(t *testing.T) {
	const size, count = memory / 64, 640
	n, body := startLocal(t, time.Now), strings.Repeat("x", size)
	for i := range count {
		n.fill(t, slotOf(strconv.Itoa(i), ""), entryOf(body))
	}
	rig.Eventually(t, "the entries fill between half and all of the limit", func() bool {
		held := 0
		for i := range count {
			held += len(n.holds(t, slotOf(strconv.Itoa(i), "")))
		}
		status := n.Status()
		return memory/2 < held && int64(held) <= status.MemoryBytes && status.MemoryBytes <= memory && status.MemoryLimit == memory
	})
}
