package scenario

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestCaddyStartsWithoutRedis(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	server.Kill()
	node := rig.StartNode(t, rig.Site{Store: server, Backend: rig.StartBackend(t), Directive: itemRoute})
	for range 2 {
		node.Get(t, "/items/1").Want(t, "fwd=bypass", "detail=redis-down").WantVersion(t, 1)
	}
	server.Restart(t)
	wantReadThrough(t, node, node, "/items/1")
}

func TestFrozenRedis(t *testing.T) {
	p := startPair(t, "")
	p.a.WarmMemory(t, "/items/1")
	p.b.WarmMemory(t, "/items/1")
	finish := beginSlowRead(t, p.a.Client, p.backend, "/items/in-flight")
	p.redis.Freeze()
	finish().WantVersion(t, 1)
	p.a.Send(t, http.MethodPut, "/items/1", nil).WantVersion(t, 2)
	for range 10 {
		p.a.Get(t, "/items/1").Want(t, "fwd=bypass", "detail=redis-down").WantVersion(t, 2)
		p.b.Get(t, "/items/1").Want(t, "fwd=bypass", "detail=redis-down").WantVersion(t, 2)
	}
	p.redis.Thaw()
	wantOnlyVersion(t, p.b, "/items/1", 2)
	wantOnlyVersion(t, p.a, "/items/1", 2)
}

func TestOwedPurgesAreAppliedBeforeTheCacheIsTrusted(t *testing.T) {
	p := startPair(t, "")
	scriptRacedRoute(p.backend)
	paths := []string{"/items/1", "/raced/a/1", "/raced/b/1"}
	for _, path := range append(paths, "/items/untouched") {
		p.b.Warm(t, path)
	}
	p.aLink.Cut()
	p.bLink.Cut()
	p.backend.Version.Store(2)
	p.a.Send(t, http.MethodPost, "/items/1", nil)
	p.a.Send(t, http.MethodPost, "/class/a", nil)
	p.a.Send(t, http.MethodPatch, "/raced/b/1", nil)
	p.a.Reload(t, p.aSite)

	p.bLink.Restore()
	p.b.Get(t, "/items/1").WantVersion(t, 2)
	p.aLink.Restore()
	for _, path := range paths {
		wantOnlyVersion(t, p.b, path, 2)
	}
	p.b.Warm(t, "/items/untouched").WantVersion(t, 1)
}

func TestTooManyOwedPurgesWidenToTheRoute(t *testing.T) {
	t.Parallel()
	link := rig.StartLink(t, rig.StartRedis(t).Addr)
	backend := rig.StartBackend(t)
	node := rig.StartNode(t, rig.Site{Store: link, Backend: backend, Directive: `route /items/:id {
		ttl 10m
		purge_on POST /batch id={body.ids}
	}`})
	node.Warm(t, "/items/never-written")
	link.Cut()
	backend.Version.Store(2)
	const (
		batches   = 300
		batchSize = 100
	)
	var writers []*rig.Pending
	for batch := range batches {
		var ids []string
		for i := range batchSize {
			ids = append(ids, fmt.Sprint(batch, "-", i))
		}
		writers = append(writers, node.Begin(http.MethodPost, "/batch", map[string]any{"ids": ids}))
	}
	for _, writer := range writers {
		writer.Reply(t).WantStatus(t, http.StatusOK)
	}
	link.Restore()
	wantOnlyVersion(t, node, "/items/never-written", 2)
}

func TestSnapshotBringsNothingBack(t *testing.T) {
	p := startPair(t, "")
	p.a.WarmMemory(t, "/items/1")
	p.a.WarmMemory(t, "/items/2")
	p.redis.Do(t, "SAVE")
	p.a.Send(t, http.MethodPut, "/items/1", nil)
	p.redis.Restart(t)
	wantOnlyVersion(t, p.b, "/items/1", 2)
	wantOnlyVersion(t, p.a, "/items/1", 2)

	// No node is left that remembers the purge.
	p.a.Kill()
	p.b.Kill()
	p.redis.Restart(t)
	p.a.Restart(t)
	wantOnlyVersion(t, p.a, "/items/1", 2)
}

func TestRedisThatRefusesWritesLosesNoPurge(t *testing.T) {
	p := startPair(t, "")
	for name, setting := range map[string]string{
		"out of memory":     "maxmemory",
		"short of replicas": "min-replicas-to-write",
	} {
		t.Run(name, func(t *testing.T) {
			p.a.WarmMemory(t, "/items/1")
			p.b.WarmMemory(t, "/items/1")
			p.redis.Do(t, "CONFIG", "SET", setting, 1)
			version := p.a.Send(t, http.MethodPut, "/items/1", nil).WantStatus(t, http.StatusOK).Version()
			p.a.Get(t, "/items/1").WantVersion(t, version)
			p.b.Get(t, "/items/1").WantVersion(t, version)
			p.redis.Do(t, "CONFIG", "SET", setting, 0)
			wantOnlyVersion(t, p.b, "/items/1", version)
		})
	}
}

func TestFlushedScriptsAndKilledConnections(t *testing.T) {
	p := startPair(t, patientTimeout)
	for _, command := range [][]any{
		{"SCRIPT", "FLUSH"},
		{"CLIENT", "KILL", "TYPE", "pubsub"},
		{"CLIENT", "KILL", "TYPE", "normal"},
	} {
		p.b.WarmMemory(t, "/items/1")
		p.redis.Do(t, command...)
		version := p.a.Send(t, http.MethodPut, "/items/1", nil).Version()
		wantOnlyVersion(t, p.b, "/items/1", version)
		wantRemovalReachesMemory(t, p.backend, func() { p.redis.Do(t, "DEL", "cache:item:2") }, p.a, p.b)
	}
}
