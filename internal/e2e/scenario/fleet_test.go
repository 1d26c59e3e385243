package scenario

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// A pair is two nodes on one Redis, each behind a link of its own.
type pair struct {
	redis        *rig.Redis
	backend      *rig.Backend
	a, b         *rig.Node
	aLink, bLink *rig.Link
	aSite        rig.Site
}

func startPair(t *testing.T, options string) *pair {
	t.Parallel()
	p := &pair{redis: rig.StartRedis(t), backend: rig.StartBackend(t)}
	p.aLink = rig.StartLink(t, p.redis.Addr)
	p.bLink = rig.StartLink(t, p.redis.Addr)
	site := rig.Site{
		Backend:   p.backend,
		Global:    "metrics",
		Options:   options,
		Directive: "ttl 10m\n" + itemRoute + "\n" + racedRoute,
	}
	site.Store = p.bLink
	p.b = rig.StartNode(t, site)
	site.Store = p.aLink
	p.a = rig.StartNode(t, site)
	p.aSite = site
	return p
}

// wantOnlyVersion reads until a hit comes, and wants that version all the way.
func wantOnlyVersion(t *testing.T, node *rig.Node, path string, version int64) {
	t.Helper()
	rig.Eventually(t, path+" hits again", func() bool {
		reply := node.Get(t, path)
		if reply.Version() != version {
			t.Fatalf("%s\n\twant version %d", reply, version)
		}
		return reply.Has("hit")
	})
}

func TestMemoryTier(t *testing.T) {
	p := startPair(t, patientTimeout)
	t.Run("an entry comes from Redis, then from memory alone", func(t *testing.T) {
		p.a.Warm(t, "/items/shared")
		p.b.Get(t, "/items/shared").Want(t, "hit", "detail=redis")
		p.b.WarmMemory(t, "/items/shared")
		p.backend.WantCalls(t, "GET /items/shared", 1)
		rig.Eventually(t, "memory hits that leave the key in Redis idle", func() bool {
			p.b.WarmMemory(t, "/items/shared")
			return p.redis.Client.ObjectIdleTime(t.Context(), "cache:item:shared").Val() > 0
		})
	})
	t.Run("a write here is seen by the next read there", func(t *testing.T) {
		for range 20 {
			wantReadThrough(t, p.b, p.a, "/items/1")
		}
	})
	t.Run("a backend's DEL voids a fill in flight", func(t *testing.T) {
		finish := beginSlowRead(t, p.a.Client, p.backend, "/items/slow")
		version := p.backend.Version.Add(1)
		p.redis.Do(t, "DEL", "cache:item:slow")
		finish().Want(t, "!stored")
		wantOnlyVersion(t, p.b, "/items/slow", version)
	})
	for _, command := range [][]any{
		{"DEL", "cache:item:2"},
		{"UNLINK", "cache:item:2"},
		{"PEXPIRE", "cache:item:2", 1},
		{"FLUSHDB"},
	} {
		t.Run(fmt.Sprint(command[0], " reaches every variant in memory"), func(t *testing.T) {
			wantRemovalReachesMemory(t, p.backend, func() { p.redis.Do(t, command...) }, p.a, p.b)
		})
	}
}

// wantRemovalReachesMemory checks that nodes notice when cache:item:2 leaves Redis behind their backs.
func wantRemovalReachesMemory(t *testing.T, backend *rig.Backend, remove func(), nodes ...*rig.Node) {
	t.Helper()
	targets := []string{"/items/2", "/items/2?page=2"}
	for _, node := range nodes {
		for _, target := range targets {
			node.WarmMemory(t, target)
		}
	}
	version := backend.Version.Add(1)
	remove()
	for _, node := range nodes {
		for _, target := range targets {
			rig.Eventually(t, "the removal reaches "+target, func() bool {
				return node.Get(t, target).Version() == version
			})
		}
	}
}

func TestMemoryTierIsBounded(t *testing.T) {
	t.Parallel()
	backend := rig.StartBackend(t)
	backend.Handle("*", rig.Respond(http.StatusOK, strings.Repeat("x", 32<<10)))
	node := rig.StartNode(t, rig.Site{
		Store:     rig.StartRedis(t),
		Backend:   backend,
		Options:   rig.LongTimeout + "memory 1MiB",
		Directive: itemRoute,
	})
	const entries = 100 // Three times what fits.
	node.WarmMemory(t, "/items/0")
	for i := range entries {
		node.Warm(t, fmt.Sprint("/items/", i))
	}
	fromMemory := 0
	for i := range entries {
		if node.Get(t, fmt.Sprint("/items/", i)).Want(t, "hit").Has("detail=memory") {
			fromMemory++
		}
	}
	if fromMemory > entries/2 {
		t.Errorf("%d of %d entries came from memory", fromMemory, entries)
	}
}

func TestNodeThatCannotHearServesNothingOld(t *testing.T) {
	p := startPair(t, "")
	for name, fault := range map[string]struct{ begin, end func() }{
		"paused":  {p.b.Pause, p.b.Resume},
		"stalled": {p.bLink.Stall, p.bLink.Restore},
		"cut off": {p.bLink.Cut, p.bLink.Restore},
	} {
		t.Run(name, func(t *testing.T) {
			p.a.WarmMemory(t, "/items/1")
			p.b.WarmMemory(t, "/items/1")
			fault.begin()
			defer fault.end()
			version := p.a.Send(t, http.MethodPut, "/items/1", nil).Version()
			crowd := beginCrowd(p.b.Client, 10, "/items/1")
			p.b.Resume()
			for _, reader := range crowd {
				reader.Reply(t).WantVersion(t, version)
			}
			fault.end()
			wantOnlyVersion(t, p.b, "/items/1", version)
		})
	}
}

func TestFillLease(t *testing.T) {
	p := startPair(t, patientTimeout)
	t.Run("a slow live fill keeps it", func(t *testing.T) {
		finish := beginSlowRead(t, p.a.Client, p.backend, "/items/slow")
		waiter := p.b.Begin(http.MethodGet, "/items/slow", nil)
		outlive(3500 * time.Millisecond) // Longer than a dead node's lease lasts.
		finish().Want(t, "stored")
		waiter.Reply(t).WantVersion(t, 1)
		p.backend.WantCalls(t, "GET /items/slow", 1)
	})
	t.Run("one waiter takes it from a dead node", func(t *testing.T) {
		beginSlowRead(t, p.a.Client, p.backend, "/items/orphan")
		crowd := beginCrowd(p.b.Client, 10, "/items/orphan")
		awaitInFlight(t, p.b, len(crowd))
		p.a.Kill()
		for _, waiter := range crowd {
			waiter.Reply(t).WantVersion(t, 1)
		}
		p.backend.WantCalls(t, "GET /items/orphan", 2)
		wantReadThrough(t, p.b, p.b, "/items/orphan")
	})
}

func TestCleanShutdownFinishesAWriteAndItsPurge(t *testing.T) {
	p := startPair(t, patientTimeout)
	p.b.WarmMemory(t, "/items/1")
	hold := p.backend.Hold("PUT /items/1")
	writer := p.a.Begin(http.MethodPut, "/items/1", nil)
	hold.AwaitReached(t)
	go func() {
		defer hold.Release()
		for !strings.Contains(p.a.Log(), "servers shutting down") && t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	p.a.Stop(t)
	writer.Reply(t).WantVersion(t, 2)
	p.b.Get(t, "/items/1").WantVersion(t, 2)
}

func TestReload(t *testing.T) {
	p := startPair(t, patientTimeout)
	reload := func(t *testing.T, route string) {
		t.Helper()
		site := p.aSite
		site.Directive = "route /items/:id {\nkey item:{id}\n" + route + "\n}"
		p.a.Reload(t, site)
	}
	t.Run("keeps entries in memory", func(t *testing.T) {
		p.a.WarmMemory(t, "/items/1")
		reload(t, "ttl 10m")
		p.a.Get(t, "/items/1").Want(t, "hit")
		wantReadThrough(t, p.a, p.b, "/items/1")
	})
	t.Run("lets requests in flight finish", func(t *testing.T) {
		held := p.b.WarmMemory(t, "/items/1").Version()
		finishRead := beginSlowRead(t, p.a.Client, p.backend, "/items/slow")
		hold := p.backend.Hold("PUT /items/1")
		writer := p.a.Begin(http.MethodPut, "/items/1", nil)
		hold.AwaitReached(t)
		reload(t, "ttl 10m")
		hold.Release()
		writer.Reply(t).WantVersion(t, held+1)
		p.b.Get(t, "/items/1").WantVersion(t, held+1)
		finishRead().Want(t, "stored")
	})
	t.Run("that is refused changes nothing", func(t *testing.T) {
		broken := p.aSite
		broken.Before = "tls /no/such/cert /no/such/key"
		p.a.TryReload(t, broken).WantStatus(t, http.StatusBadRequest)
		wantReadThrough(t, p.a, p.b, "/items/1")
	})
	t.Run("applies a new TTL to old entries", func(t *testing.T) {
		p.a.Warm(t, "/items/aging")
		outlive(time.Second)
		reload(t, "ttl 1s")
		p.a.Get(t, "/items/aging").Want(t, "stored")
	})
	t.Run("drops entries whose route changed meaning", func(t *testing.T) {
		reload(t, "ttl 10m\nscope shared")
		p.a.Warm(t, "/items/meaning", "Cookie", "u=a")
		for _, route := range []string{"", "ignore query page", "param id as=lower"} {
			reload(t, "ttl 10m\n"+route)
			p.a.Get(t, "/items/meaning").Want(t, "stored")
		}
	})
}
