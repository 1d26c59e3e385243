package rig

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// GiteaPassword is that of the user ann.
const GiteaPassword = "only-for-this-example"

// Gitea is the backend of examples/gitea. Its Client goes past the cache.
type Gitea struct {
	Client
	Postgres *Postgres

	env []string
}

// GiteaExample is the path of a file in examples/gitea.
func GiteaExample(name string) string { return filepath.Join(Root(), "examples", "gitea", name) }

// GiteaLogin is the header of a user who has GiteaPassword.
func GiteaLogin(user string) []string {
	return []string{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+GiteaPassword))}
}

// StartGitea starts Gitea on a Postgres of its own, to which the settings go.
func StartGitea(t testing.TB, settings ...string) *Gitea {
	t.Helper()
	// The install comes first, so that it does not count as a slow start.
	Run(t, Root(), filepath.Join("scripts", "setup-gitea"))

	g := &Gitea{Client: NewClient(t, FreeAddr()), Postgres: StartPostgres(t, settings...)}
	g.env = []string{"BACKEND_PORT=" + portOf(g.Addr), "POSTGRES_PORT=" + g.Postgres.Port()}
	g.Postgres.runFile(t, GiteaExample("database.sql"))
	g.Postgres.Database = "gitea"

	// Under root Gitea runs as nobody, who cannot reach a folder of t.TempDir.
	home, err := os.MkdirTemp("", "gitea")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) }) // A git that Gitea started may still be writing there.

	cmd := exec.Command(GiteaExample("run-gitea"), home)
	cmd.Env = append(os.Environ(), g.env...)
	cmd.Env = append(cmd.Env, "PORT="+portOf(g.Addr))
	g.awaitStart(t, Spawn(t, cmd, filepath.Join(t.TempDir(), "log")))
	return g
}

// awaitStart gives each step of run-gitea the rig's patience.
func (g *Gitea) awaitStart(t testing.TB, process *Process) {
	t.Helper()
	for _, line := range []string{"Configuration file", "successfully created", "Starting Gitea"} {
		Eventually(t, "Gitea logs "+line, func() bool {
			return process.Exited() || strings.Contains(process.Log(), line)
		})
	}
	process.AwaitListening(t, g.Addr)
}

// StartCaddy runs a Caddyfile like the example's at the rig's ports, with further lines in its global option.
func (g *Gitea) StartCaddy(t testing.TB, path string, redis *Redis, options string) *Node {
	t.Helper()
	node := StartNode(t, exampleCaddyfile(t, path).withRedis(redis, options), g.env...)
	node.Host = node.Addr // as git sends it
	return node
}
