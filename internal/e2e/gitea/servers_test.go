package gitea

import (
	"encoding/base64"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var (
	example = filepath.Join(rig.Root(), "examples", "gitea")

	byPassword = []string{
		"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte("ann:only-for-this-example")),
	}
)

// gitea is the example's backend. Its Client goes past the cache.
type gitea struct {
	rig.Client
	postgres *rig.Postgres
	env      []string
}

func startGitea(t *testing.T) *gitea {
	t.Helper()
	// The install comes first, so that it does not count as a slow start.
	rig.Run(t, rig.Root(), filepath.Join("scripts", "setup-gitea"))

	g := &gitea{Client: rig.NewClient(t, rig.FreeAddr()), postgres: rig.StartPostgres(t)}
	g.env = []string{"BACKEND_PORT=" + port(t, g.Addr), "POSTGRES_PORT=" + g.postgres.Port()}
	psql := rig.PostgresProgram(t, "psql")
	rig.Run(t, example, psql, "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file=database.sql", g.postgres.SuperuserURL())
	g.postgres.Database = "gitea"

	// Under root Gitea runs as nobody, who cannot reach a folder of t.TempDir.
	home, err := os.MkdirTemp("", "gitea")
	rig.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) }) // A git that Gitea started may still be writing there.

	cmd := exec.Command(filepath.Join(example, "run-gitea"), home)
	cmd.Env = append(os.Environ(), g.env...)
	cmd.Env = append(cmd.Env, "PORT="+port(t, g.Addr))
	awaitStart(t, rig.Spawn(t, cmd, filepath.Join(t.TempDir(), "log")), g.Addr)
	return g
}

// awaitStart gives each step of run-gitea the rig's patience.
func awaitStart(t *testing.T, process *rig.Process, addr string) {
	t.Helper()
	for _, line := range []string{"Configuration file", "successfully created", "Starting Gitea"} {
		rig.Eventually(t, "Gitea logs "+line, func() bool {
			return process.Exited() || strings.Contains(process.Log(), line)
		})
	}
	process.AwaitListening(t, addr)
}

// startCaddy runs one of the example's Caddyfiles at the rig's ports.
func (g *gitea) startCaddy(t *testing.T, caddyfile string, redis *rig.Redis) *rig.Node {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(example, caddyfile))
	rig.Must(t, err)
	edits := strings.NewReplacer(
		"127.0.0.1:{$ADMIN_PORT:2019}", "$ADMIN",
		"{$PORT:8080}", "$PORT",
		"{$REDIS_PORT:6390}", port(t, redis.Addr)+"\n"+rig.LongTimeout,
	)
	node := rig.StartNode(t, rig.Caddyfile(edits.Replace(string(text))), g.env...)
	node.Host = node.Addr // as git sends it
	return node
}

// git runs with none of the caller's settings.
func git(t *testing.T, dir string, args ...string) {
	t.Helper()
	identity := []string{"-c", "user.name=Ann", "-c", "user.email=ann@example.com"}
	cmd := exec.Command("git", append(identity, args...)...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %s: %v\n%s", args[0], err, out)
	}
}

func port(t *testing.T, addr string) string {
	t.Helper()
	_, port, err := net.SplitHostPort(addr)
	rig.Must(t, err)
	return port
}
