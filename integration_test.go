// The integration tests drive real Caddy and Redis processes from outside. This
// file has the main story; integration_*_test.go take one topic each.
package rediscache_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/testrig"
)

const itemRoute = `route /items/:id {
	key item:{id}
	ttl 10m
}`

// wantReadThrough plays the main story on a site with itemRoute.
func wantReadThrough(t *testing.T, reader, writer *testrig.Node, path string) {
	t.Helper()
	before := reader.WarmMemory(t, path).Version()
	writer.Send(t, http.MethodPut, path, nil).WantVersion(t, before+1)
	reader.Get(t, path).WantVersion(t, before+1)
	writer.Warm(t, path).WantVersion(t, before+1)
}

func TestReadsAreCachedUntilAWrite(t *testing.T) {
	t.Parallel()
	server, backend := testrig.StartRedis(t), testrig.StartBackend(t)
	node := testrig.StartNode(t, testrig.Site{Store: server, Backend: backend, Options: patientTimeout, Directive: itemRoute})

	miss := node.Get(t, "/items/1").Want(t, "fwd=uri-miss", "stored")
	node.Get(t, "/items/1").Want(t, "hit", "ttl").WantBody(t, miss.Body).WantHeader(t, "Content-Type", "application/json")
	backend.WantCalls(t, "GET /items/1", 1)
	if len(server.Keys(t, "cache:item:1")) != 1 {
		t.Errorf("cache:item:1 is not among %q", server.Keys(t, "*"))
	}

	node.Send(t, http.MethodPut, "/items/1", nil).WantVersion(t, 2)
	node.Get(t, "/items/1").Want(t, "fwd=uri-miss", "stored").WantVersion(t, 2)
	node.Get(t, "/items/1").Want(t, "hit").WantVersion(t, 2)
}

func TestWithoutRedisItCachesInProcessAndWarnsOnce(t *testing.T) {
	t.Parallel()
	node := testrig.StartNode(t, testrig.Site{Backend: testrig.StartBackend(t), Directive: itemRoute})
	wantReadThrough(t, node, node, "/items/1")
	if got := warnings(node, "memory"); len(got) != 1 {
		t.Errorf("want one warning that only memory is used, got %q", got)
	}
}

// warnings are the lines of a node's log at that level which have the word.
func warnings(node *testrig.Node, word string) []string {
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
	server := testrig.StartRedis(t)
	site := testrig.Site{Backend: testrig.StartBackend(t), Options: "url {env.CACHE_URL}", Directive: itemRoute}
	testrig.StartNode(t, site, "CACHE_URL="+server.URL()+"/3").Warm(t, "/items/1")
	if keyspace := server.Client.Info(t.Context(), "keyspace").Val(); !strings.Contains(keyspace, "db3:") || strings.Contains(keyspace, "db0:") {
		t.Errorf("want keys in database 3 alone:\n%s", keyspace)
	}
}

// TestExampleCaddyfile is the README's walk-through, moved to free ports.
func TestExampleCaddyfile(t *testing.T) {
	t.Parallel()
	dir, demoAddr := t.TempDir(), testrig.FreeAddr()
	if out, err := exec.Command("go", "build", "-o", dir, "./examples/demo").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	demo := exec.Command(filepath.Join(dir, "demo"), "-listen", demoAddr)
	testrig.Spawn(t, demo, filepath.Join(dir, "log")).AwaitListening(t, demoAddr)
	example, err := os.ReadFile("Caddyfile.example")
	testrig.Must(t, err)
	moved := strings.NewReplacer("\n{\n", "\n{\nadmin $ADMIN\n", ":8080", ":$PORT", "127.0.0.1:8081", demoAddr)
	node := testrig.StartNode(t, testrig.Caddyfile(moved.Replace(string(example))))

	for _, path := range []string{"/products", "/products/1", "/products/2"} {
		node.Get(t, path).Want(t, "fwd=uri-miss", "stored")
		node.Get(t, path).Want(t, "hit")
	}
	node.Send(t, http.MethodPut, "/products/1", `{"price": 25}`).WantStatus(t, http.StatusOK)
	node.Get(t, "/products/1").WantJSON(t, "price", "25")
	node.Get(t, "/products").WantJSON(t, "0.price", "25")
	node.Get(t, "/products/2").Want(t, "hit")
}
