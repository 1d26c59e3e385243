package scenario

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const itemRoute = `route /items/:id {
	key item:{id}
	ttl 10m
}`

// wantReadThrough plays the main story on a site with itemRoute.
func wantReadThrough(t *testing.T, reader, writer *rig.Node, path string) {
	t.Helper()
	before := reader.WarmMemory(t, path).Version()
	writer.Send(t, http.MethodPut, path, nil).WantVersion(t, before+1)
	reader.Get(t, path).WantVersion(t, before+1)
	writer.Warm(t, path).WantVersion(t, before+1)
}

func TestWithoutRedisItCachesInProcessAndWarnsOnce(t *testing.T) {
	t.Parallel()
	node := rig.StartNode(t, rig.Site{Backend: rig.StartBackend(t), Directive: itemRoute})
	wantReadThrough(t, node, node, "/items/1")
	if got := warnings(node, "memory"); len(got) != 1 {
		t.Errorf("want one warning that only memory is used, got %q", got)
	}
}

// warnings are the lines of a node's log at that level which have the word.
func warnings(node *rig.Node, word string) []string {
	var found []string
	for line := range strings.Lines(node.Log()) {
		if strings.Contains(line, `"level":"warn"`) && strings.Contains(line, word) {
			found = append(found, line)
		}
	}
	return found
}

func TestRedisURLFromTheEnvironment(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	site := rig.Site{Backend: rig.StartBackend(t), Options: "url {env.CACHE_URL}", Directive: itemRoute}
	rig.StartNode(t, site, "CACHE_URL="+server.URL()+"/3").Warm(t, "/items/1")
	keyspace := server.Client.Info(t.Context(), "keyspace").Val()
	if !strings.Contains(keyspace, "db3:") || strings.Contains(keyspace, "db0:") {
		t.Errorf("want keys in database 3 alone:\n%s", keyspace)
	}
}
