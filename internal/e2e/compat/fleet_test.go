package compat

import (
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// A fleet is the backend that a node of the last release and one of today's share, with one config and one Redis.
type fleet struct {
	backend *rig.Backend
}

// bothWays runs a test with the last release first and today's build second, and the other way round.
func bothWays(t *testing.T, test func(t *testing.T, first, second string)) {
	t.Parallel()
	old, today := lastRelease.binary(t), rig.Binary(t)
	t.Run("from the last release", func(t *testing.T) {
		t.Parallel()
		test(t, old, today)
	})
	t.Run("to the last release", func(t *testing.T) {
		t.Parallel()
		test(t, today, old)
	})
}

func TestAMixedFleet(t *testing.T) {
	bothWays(t, func(t *testing.T, first, second string) {
		site := startSite(t, routes+outsideRules+"\nverify off")
		f := &fleet{backend: site.Backend}
		a, b := startReady(t, first, site), startReady(t, second, site)
		t.Run("purges", func(t *testing.T) { f.testPurges(t, a, b) })
		t.Run("a fence", func(t *testing.T) { f.testFence(t, a, b) })
		t.Run("a purge voids a fill", func(t *testing.T) { f.testVoidedFill(t, a, b) })
		t.Run("one waiter fetches beside a slow fill", func(t *testing.T) { f.testSlowFill(t, a, b) })
	})
}

func (f *fleet) testFence(t *testing.T, writer, reader *rig.Node) {
	reader.WarmMemory(t, "/fenced/1")
	hold := f.backend.Hold("PUT /fenced/1")
	write := writer.Begin(http.MethodPut, "/fenced/1", nil)
	hold.AwaitReached(t)
	committed := f.backend.Version.Load()
	reader.Get(t, "/fenced/1").Want(t, "fwd=bypass", "detail=writing").WantVersion(t, committed)

	hold.Release()
	write.Reply(t)
	reader.Warm(t, "/fenced/1").WantVersion(t, committed)
}

func (f *fleet) testVoidedFill(t *testing.T, writer, filler *rig.Node) {
	const item = "/shops/east/items/1"
	hold := f.backend.Hold("GET " + item)
	fill := filler.Begin(http.MethodGet, item, nil)
	hold.AwaitReached(t)
	version := writer.Send(t, http.MethodPut, item, nil).Version()

	hold.Release()
	fill.Reply(t).Want(t, "!stored")
	filler.Get(t, item).WantVersion(t, version)
}

// testSlowFill has both nodes wait for a fill that hangs. They must agree on one request that fetches beside it.
func (f *fleet) testSlowFill(t *testing.T, filler, other *rig.Node) {
	const item = "/shops/west/items/1"
	hung := f.backend.Hold("GET " + item)
	defer hung.Release()
	filler.Begin(http.MethodGet, item, nil)
	hung.AwaitReached(t)

	waiters := []*rig.Pending{filler.Begin(http.MethodGet, item, nil), other.Begin(http.MethodGet, item, nil)}
	for _, waiter := range waiters {
		waiter.Reply(t).WantStatus(t, http.StatusOK)
	}
	f.backend.WantCalls(t, "GET "+item, 2)
}
