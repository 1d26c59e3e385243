package scenario

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestForeignValuesAreLeftAlone(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	backend := rig.StartBackend(t)
	node := rig.StartNode(t, rig.Site{Store: server, Backend: backend, Options: patientTimeout, Directive: itemRoute})
	node.Warm(t, "/items/ours")
	for id, create := range map[string][]any{
		"string": {"SET", "cache:item:string", "theirs"},
		"hash":   {"HSET", "cache:item:hash", "name", "theirs"},
		"list":   {"RPUSH", "cache:item:list", "theirs"},
	} {
		server.Do(t, create...)
		before := server.Do(t, "DUMP", create[1]).Val()
		for range 10 {
			node.Get(t, "/items/"+id).Want(t, "fwd=bypass").WantVersion(t, 1)
		}
		if server.Do(t, "DUMP", create[1]).Val() != before || server.Do(t, "TTL", create[1]).Val() != int64(-1) {
			t.Errorf("the foreign %s was changed", id)
		}
	}
	if len(warnings(node, "item:")) == 0 {
		t.Error("the log has no warning that names a key")
	}
	node.Get(t, "/items/new").Want(t, "stored") // It was not taken for an outage.

	finish := beginSlowRead(t, node.Client, backend, "/items/taken")
	server.Do(t, "SET", "cache:item:taken", "theirs")
	finish().Want(t, "!stored").WantVersion(t, 1)
	if got := server.Do(t, "GET", "cache:item:taken").Val(); got != "theirs" {
		t.Errorf("a fill in flight left %q", got)
	}
}

func TestUnreadableEntryIsAMiss(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	node := rig.StartNode(t, rig.Site{
		Store:     server,
		Backend:   rig.StartBackend(t),
		Options:   rig.LongTimeout + "memory off",
		Directive: itemRoute,
	})
	for _, damage := range []func(string) string{
		func(entry string) string { return entry[:len(entry)/4] },
		func(entry string) string { return "\xff" + entry[1:] },
		func(string) string { return "" },
	} {
		body := node.Warm(t, "/items/1").Want(t, "detail=redis").Body
		for field, value := range server.Client.HGetAll(t.Context(), "cache:item:1").Val() {
			if strings.Contains(value, body) {
				server.Do(t, "HSET", "cache:item:1", field, damage(value))
			}
		}
		node.Get(t, "/items/1").Want(t, "fwd=uri-miss", "stored").WantBody(t, body)
	}
}

// evictBookkeeping deletes every key but the entries, as Redis may under maxmemory.
func evictBookkeeping(t *testing.T, server *rig.Redis) {
	t.Helper()
	for _, key := range server.Keys(t, "*") {
		if !strings.HasPrefix(key, "cache:raced:") {
			server.Do(t, "DEL", key)
		}
	}
}

func TestEvictedBookkeepingLosesNoPurge(t *testing.T) {
	p := startPair(t, patientTimeout)
	scriptRacedRoute(p.backend)
	for i, purge := range racedPurges {
		stored := fmt.Sprint("/raced/a/stored-", i)
		inFlight := fmt.Sprint("/raced/a/in-flight-", i)
		p.b.WarmMemory(t, stored)
		evictBookkeeping(t, p.redis)
		version := p.backend.Version.Add(1)
		purge(t, p.a.Client, stored)
		wantOnlyVersion(t, p.b, stored, version)

		finish := beginSlowRead(t, p.b.Client, p.backend, inFlight)
		version = p.backend.Version.Add(1)
		purge(t, p.a.Client, inFlight)
		evictBookkeeping(t, p.redis)
		finish()
		wantOnlyVersion(t, p.b, inFlight, version)
	}
}

func TestEvictionReachesMemory(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t, "--maxmemory-policy", "allkeys-random")
	backend := rig.StartBackend(t)
	node := rig.StartNode(t, rig.Site{Store: server, Backend: backend, Directive: itemRoute})
	wantRemovalReachesMemory(t, backend, func() {
		server.Do(t, "CONFIG", "SET", "maxmemory", 1)
		rig.Eventually(t, "the eviction", func() bool { return len(server.Keys(t, "cache:item:*")) == 0 })
		server.Do(t, "CONFIG", "SET", "maxmemory", 0)
	}, node)
	node.Send(t, http.MethodPut, "/items/2", nil)
	wantOnlyVersion(t, node, "/items/2", backend.Version.Load())
}

func wantAllKeysExpire(t *testing.T, server *rig.Redis) {
	t.Helper()
	for _, key := range server.Keys(t, "*") {
		if server.Do(t, "PTTL", key).Val() == int64(-1) {
			t.Errorf("%q never expires", key)
		}
	}
}
