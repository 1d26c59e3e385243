// The integration tests drive real Caddy and Redis processes from outside. This
// file has the main story; internal/e2e takes one topic at a time.
package rediscache_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestReadsAreCachedUntilAWrite(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	backend := rig.StartBackend(t)
	node := rig.StartNode(t, rig.Site{
		Store:     server,
		Backend:   backend,
		Options:   "timeout 10s", // a loaded machine must not look like a Redis outage
		Directive: "route /items/:id {\nkey item:{id}\nttl 10m\n}",
	})

	miss := node.Get(t, "/items/1").Want(t, "fwd=uri-miss", "stored")
	hit := node.Get(t, "/items/1").Want(t, "hit", "ttl")
	hit.WantBody(t, miss.Body).WantHeader(t, "Content-Type", "application/json")
	backend.WantCalls(t, "GET /items/1", 1)
	if len(server.Keys(t, "cache:item:1")) != 1 {
		t.Errorf("cache:item:1 is not among %q", server.Keys(t, "*"))
	}

	node.Send(t, http.MethodPut, "/items/1", nil).WantVersion(t, 2)
	node.Get(t, "/items/1").Want(t, "fwd=uri-miss", "stored").WantVersion(t, 2)
	node.Get(t, "/items/1").Want(t, "hit").WantVersion(t, 2)
}

// TestExampleCaddyfile is the README's walk-through, moved to free ports.
func TestExampleCaddyfile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	demoAddr := rig.FreeAddr()
	if out, err := exec.Command("go", "build", "-o", dir, "./examples/demo").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	demo := exec.Command(filepath.Join(dir, "demo"), "-listen", demoAddr)
	rig.Spawn(t, demo, filepath.Join(dir, "log")).AwaitListening(t, demoAddr)
	example, err := os.ReadFile("Caddyfile.example")
	rig.Must(t, err)
	moved := strings.NewReplacer("\n{\n", "\n{\nadmin $ADMIN\n", ":8080", ":$PORT", "127.0.0.1:8081", demoAddr)
	node := rig.StartNode(t, rig.Caddyfile(moved.Replace(string(example))))

	for _, path := range []string{"/products", "/products/1", "/products/2"} {
		node.Get(t, path).Want(t, "fwd=uri-miss", "stored")
		node.Get(t, path).Want(t, "hit")
	}
	node.Send(t, http.MethodPut, "/products/1", `{"price": 25}`).WantStatus(t, http.StatusOK)
	node.Get(t, "/products/1").WantJSON(t, "price", "25")
	node.Get(t, "/products").WantJSON(t, "0.price", "25")
	node.Get(t, "/products/2").Want(t, "hit")
}
